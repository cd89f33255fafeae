package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/maphash"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

type dropItemKey struct{}

// WithoutUndecodable makes a list leave out each item that is no valid Item, where the SDK would lose the whole page.
// It tells dropped of the item's name.
func WithoutUndecodable[Item any](ctx context.Context, dropped func(name string, err error)) context.Context {
	return context.WithValue(ctx, dropItemKey{}, func(raw json.RawMessage) bool {
		err := json.Unmarshal(raw, new(Item))
		if err != nil {
			var item struct{ Name string }
			_ = json.Unmarshal(raw, &item) // Without a name, the error still says what was lost.
			dropped(item.Name, err)
		}
		return err != nil
	})
}

// DropItems carries out WithoutUndecodable.
func DropItems() Func {
	sound := &soundItems{seed: maphash.MakeSeed(), hashes: map[uint64]bool{}}
	return func(req *policy.Request) (*http.Response, error) {
		response, err := req.Next()
		drop, wanted := req.Raw().Context().Value(dropItemKey{}).(func(json.RawMessage) bool)
		if err != nil || !wanted || response.StatusCode != http.StatusOK {
			return response, err
		}
		var page struct {
			Value    []json.RawMessage `json:"value"`
			NextLink json.RawMessage   `json:"nextLink,omitzero"`
		}
		if body, err := runtime.Payload(response); err == nil && json.Unmarshal(body, &page) == nil {
			listed := len(page.Value)
			if page.Value = sound.keep(page.Value, drop); len(page.Value) == listed {
				return response, nil
			}
			if rest, err := json.Marshal(page); err == nil {
				response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(rest)), int64(len(rest))
			}
		}
		return response, nil // The SDK says what is wrong with a page that is no list at all.
	}
}

// maxSoundItems is four times the most groups that are measured.
const maxSoundItems = 4000

// soundItems remembers the items that could be decoded. Few change between two lists, and the rest need no second trial.
type soundItems struct {
	seed   maphash.Seed
	mu     sync.Mutex
	hashes map[uint64]bool
}

func (s *soundItems) keep(items []json.RawMessage, drop func(json.RawMessage) bool) []json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.hashes) > maxSoundItems {
		clear(s.hashes)
	}
	return slices.DeleteFunc(items, func(item json.RawMessage) bool {
		hash := maphash.Bytes(s.seed, item)
		s.hashes[hash] = s.hashes[hash] || !drop(item)
		return !s.hashes[hash]
	})
}
