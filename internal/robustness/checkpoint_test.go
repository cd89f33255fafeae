package robustness

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// checkpoint is the provider's transport. It judges each write at the moment it leaves.
type checkpoint struct {
	*world
	next http.RoundTripper
}

// writeBody has the machines that a delete names.
type writeBody struct{ InstanceIDs, MachineNames []string }

func (c checkpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	c.checkPace(request)
	groups := slices.DeleteFunc(slices.Clone(c.groups), func(g *group) bool { return !g.isTargetOf(request.URL.Path) })
	if request.Method == http.MethodGet || strings.HasSuffix(request.URL.Path, "/exportTemplate") {
		return c.read(request)
	}
	if len(groups) == 0 {
		c.violate("%s %s is for none of our groups", request.Method, request.URL.Path)
		return c.next.RoundTrip(request)
	}
	raw, body := c.readBody(request)
	named := slices.Concat(body.InstanceIDs, body.MachineNames)
	if request.Method == http.MethodDelete {
		named = append(named, lastSegment(request.URL.Path))
	}

	c.observe()
	for _, g := range groups {
		switch lastSegment(request.URL.Path) {
		case "start": // The ledger judges what it starts.
		case "deallocate":
			c.checkPark(g, named)
			fallthrough
		default:
			c.checkDeletes(g, named)
		}
	}
	c.note("  send: %s %s %.300s%s (count %d, %d machines)", request.Method, lastSegment(request.URL.Path), raw,
		request.Header.Get("Target-Count"), c.count(groups[0]), len(c.machines(groups[0])))
	response, err := c.next.RoundTrip(request)
	if err != nil {
		c.note("  reply: %v", err)
	} else {
		c.note("  reply: %d", response.StatusCode)
	}
	c.observe()
	return response, err
}

// read notes which machines a reply names. Until one does, CA knows their IDs only as those of earlier machines.
func (c checkpoint) read(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rest := range bytes.Split(body, []byte(`"vmId":"`))[1:] {
		vmID, _, _ := bytes.Cut(rest, []byte(`"`))
		c.replied[string(vmID)] = true
	}
	return response, nil
}

// checkPace catches a call that is repeated in a tight loop, which would spend the subscription's request budget.
func (c checkpoint) checkPace(request *http.Request) {
	const most, window = 30, 10 * time.Second
	call := request.Method + " " + request.URL.RequestURI()
	c.mu.Lock()
	recent := slices.DeleteFunc(c.sent[call], func(at time.Time) bool { return time.Since(at) > window })
	c.sent[call] = append(recent, time.Now())
	c.mu.Unlock()
	if len(recent) == most {
		c.violate("%s was sent more than %d times in %s", call, most, window)
	}
}

func (c checkpoint) readBody(request *http.Request) (raw []byte, body writeBody) {
	if request.Body == nil {
		return nil, body
	}
	raw, err := io.ReadAll(request.Body)
	if err != nil || json.Unmarshal(raw, &body) != nil {
		c.violate("unreadable write %q: %v", raw, err)
	}
	request.Body = io.NopCloser(bytes.NewReader(raw))
	return raw, body
}

// checkDeletes wants a licence for each machine that a request names.
func (c checkpoint) checkDeletes(g *group, names []string) {
	for _, m := range c.machines(g) {
		if !slices.Contains(names, lastSegment(m.ProviderID)) && !slices.Contains(names, strings.ToLower(m.HostName)) {
			continue
		}
		c.mu.Lock()
		blindSpot, licensed := c.blindSpotOf(g.guardReads()), c.useLicence(g, m)
		protected := m.Protection.FromScaleIn && time.Since(c.protectionChanged[m.VMID]) > blindSpot
		idleLately := min(time.Since(c.lastIdle[m.VMID]), time.Since(m.Created)) < blindSpot+scanInterval
		ownInitiative := (m.Spot && c.mayCollect(g, m) || g.parks) && (!m.Working() || idleLately)
		c.mu.Unlock()

		if m.ProvisioningState == azuresim.Deleting {
			continue
		}
		if !licensed && !ownInitiative {
			c.violate("we asked Azure to delete %s, which CA has not named, or has put back to work", m.Name)
		}
		if protected {
			c.violate("we asked Azure to delete %s, which is protected", m.Name)
		}
	}
}

// mayCollect reports whether an evicted VM is beyond what is kept, as far as any list can have shown.
func (c checkpoint) mayCollect(g *group, m azuresim.Machine) bool {
	l, lag := c.ledgers[g], maxStale+c.blindSpot(g)
	return c.config.DeleteEvictedSpotVMs || peak(&l.evicted, time.Now().Add(-lag-deleteExpiry)) > g.max ||
		!c.firstEvicted[m.VMID].IsZero() && time.Since(c.firstEvicted[m.VMID]) > evictedGrace-scanInterval
}

// useLicence reports whether CA has named the machine. The caller holds the lock.
func (c checkpoint) useLicence(g *group, m azuresim.Machine) (licensed bool) {
	allStale := c.lags(g.etagRead()) && c.lags(g.memberLists())
	for _, l := range c.licences {
		if l.id == strings.ToLower(m.ProviderID) && l.holds() {
			// No list can show that an ID has passed to a machine that is younger than its lag. But a second
			// try knows that the first may have freed the ID, and the ETag shows whether it can have passed on.
			unseen := time.Since(m.Created) < c.blindSpot(g) && (!l.used || !m.EverRan || allStale)
			licensed, l.used = licensed || l.vmID == m.VMID || unseen, true
		}
	}
	return licensed
}
