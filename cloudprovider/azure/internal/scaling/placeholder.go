package scaling

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// placeholderPrefix starts an ID that names its group, so that it still resolves after its deletion or a restart.
const placeholderPrefix = "azure:///placeholders/"

// A placeholder stands in for a machine that could not be created and left no VM. CA backs off from a group only
// when it sees a failed instance that the target includes, so the placeholder holds its place until CA deletes it.
type placeholder struct {
	id      string
	cause   *armerr.Error
	expires time.Time
	// unlisted is the machine that vanished from the list. If it returns, the placeholder is dropped.
	unlisted *machine
}

// PlaceholderGroup returns the ID of the group that a placeholder's ID names.
func PlaceholderGroup(providerID string) (string, bool) {
	rest, ok := strings.CutPrefix(providerID, placeholderPrefix)
	if !ok {
		return "", false
	}
	escaped, _, _ := strings.Cut(rest, "/")
	group, err := url.PathUnescape(escaped)
	return group, err == nil
}

func (s *State) addPlaceholders(sl *slot, count int, cause *armerr.Error, now Moment) {
	if !s.manages(sl) || sl.spare {
		return
	}
	for range count {
		sl.placeholdersMade++ // CA backs off only for IDs that it has not seen fail before.
		id := placeholderPrefix + url.PathEscape(sl.rules.Name) + "/" + s.RunID + "-" + strconv.Itoa(sl.placeholdersMade)
		sl.placeholders = append(sl.placeholders, placeholder{id: id, cause: cause, expires: now.Time.Add(placeholderExpiry)})
	}
}

// standInFor replaces a machine's start with a placeholder.
func (s *State) standInFor(m *machine, cause *armerr.Error, now Moment) {
	sl, before := m.slot, len(m.slot.placeholders)
	m.start = nil
	if s.addPlaceholders(sl, 1, cause, now); len(sl.placeholders) > before && !m.listed() {
		sl.placeholders[before].unlisted = m
	}
}

// matchPlaceholders follows the missing machines of a failed scale-up. Later lists can show more of them, or fewer.
func (s *State) matchPlaceholders(sl *slot, missing int, now Moment) {
	up := sl.scaleUp
	s.addPlaceholders(sl, missing-up.reported, up.cause, now)
	arrived := up.reported - missing
	sl.placeholders = slices.DeleteFunc(sl.placeholders, func(p placeholder) bool {
		arrived -= oneIf(p.cause == up.cause)
		return p.cause == up.cause && arrived >= 0
	})
	up.reported = missing
}

// reviewPlaceholders drops those that have expired, and those whose machines are back.
func (sl *slot) reviewPlaceholders(now Moment) {
	sl.placeholders = slices.DeleteFunc(sl.placeholders, func(p placeholder) bool {
		return now.Time.After(p.expires) || p.unlisted != nil && p.unlisted.phase() > failed && p.unlisted.start == nil
	})
}
