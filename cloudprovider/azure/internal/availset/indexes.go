package availset

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// indexHold is how long an index stays taken after the last sign of its use. It covers the lag of a list, and is no
// more than CA's 5 minute back-off, so that the next try after a failed deployment takes over the NICs that it left.
const indexHold = scaling.MaxLag

// maxVMs is Azure's limit for an availability set.
const maxVMs = 200

// The names that AKS Engine and AKS give: k8s-pool-12345678-7, and on Windows 1234k8s017 or 12345k8s9017.
var (
	linuxName   = regexp.MustCompile(`(?i)^([0-9a-z]{3}-.+-[0-9a-f]{8}-{0,2})([0-9]{1,6})$`)
	windowsName = regexp.MustCompile(`(?i)^((?:[0-9a-f]{5}[a-z][0-9a-z][a-z]9|[0-9a-f]{4}[a-z][0-9a-z][a-z])[0-9]{2})([0-9]{1,6})$`)
)

// Name is a VM's name, taken apart.
type Name struct {
	Prefix  string
	Index   int
	Windows bool
}

// ParseName reports false for a name that no pool's template gives.
func ParseName(name string) (Name, bool) {
	for _, pattern := range []*regexp.Regexp{linuxName, windowsName} {
		if match := pattern.FindStringSubmatch(name); match != nil {
			index, err := strconv.Atoi(match[2])
			return Name{Prefix: match[1], Index: index, Windows: pattern == windowsName}, err == nil
		}
	}
	return Name{}, false
}

// indexes remembers how far a pool's numbering has got, so that one short list cannot set it back.
type indexes struct {
	mu sync.Mutex
	numbering
	// doubtedSince is when next was first above all that is listed.
	doubtedSince time.Time
	// ordered has the time of the latest deployment of each index, since a list of them can leave one out.
	ordered map[int]time.Time
}

type numbering struct {
	// prefix is empty until a member has been listed.
	prefix string
	next   int
	// oddName is set if the pool has members, and none with a name that we can read.
	oddName string
}

func (x *indexes) observe(names []string) {
	var listed numbering
	for _, text := range names {
		if name, ok := ParseName(text); ok && name.Index >= listed.next {
			listed.prefix, listed.next = name.Prefix, name.Index+1
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.oddName = ""
	if listed.prefix != "" {
		x.prefix = listed.prefix
	} else if len(names) > 0 {
		x.oddName = names[0]
	}
	switch {
	case listed.next < x.next && x.doubtedSince.IsZero():
		x.doubtedSince = time.Now()
	case listed.next >= x.next || len(names) > 0 && time.Since(x.doubtedSince) > indexHold:
		x.next, x.doubtedSince = listed.next, time.Time{}
	}
}

// claim takes the indexes below end for a deployment that Azure has, or may have.
func (x *indexes) claim(end int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.next, x.doubtedSince = max(x.next, end), time.Now()
}

func (x *indexes) recent(deployments []entry) map[string]time.Time {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ordered == nil {
		x.ordered = map[int]time.Time{}
	}
	for _, e := range deployments {
		for index := e.offset; index < min(e.end, e.offset+maxVMs) && ownName.MatchString(e.name); index++ {
			if e.changed.After(x.ordered[index]) {
				x.ordered[index] = e.changed
			}
		}
	}
	names := map[string]time.Time{}
	for index, at := range x.ordered {
		if time.Since(at) <= scaling.MaxLag {
			names[strings.ToLower(x.prefix)+strconv.Itoa(index)] = at
		} else {
			delete(x.ordered, index)
		}
	}
	return names
}

func (x *indexes) current() numbering {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.numbering
}
