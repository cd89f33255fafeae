package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

type takeItemKey struct{}

// WithRawItems makes a list hand its items to take, undecoded. The SDK would decode them all, and lose a whole page
// for one that is not valid. It gets a null in the place of each.
func WithRawItems(ctx context.Context, take func(json.RawMessage)) context.Context {
	return context.WithValue(ctx, takeItemKey{}, take)
}

// TakeItems carries out WithRawItems.
func TakeItems() Func {
	return func(req *policy.Request) (*http.Response, error) {
		response, err := req.Next()
		take, wanted := req.Raw().Context().Value(takeItemKey{}).(func(json.RawMessage))
		if err != nil || !wanted || response.StatusCode != http.StatusOK {
			return response, err
		}
		var page struct {
			Value    []json.RawMessage `json:"value"`
			NextLink json.RawMessage   `json:"nextLink,omitzero"`
		}
		if body, err := runtime.Payload(response); err == nil && json.Unmarshal(body, &page) == nil {
			for _, item := range page.Value {
				take(item)
			}
			clear(page.Value)
			if rest, err := json.Marshal(page); err == nil {
				response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(rest)), int64(len(rest))
			}
		}
		return response, nil // The SDK says what is wrong with a page that is no list at all.
	}
}
