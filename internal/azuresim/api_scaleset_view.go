package azuresim

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

type scaleSetViewJSON struct {
	VirtualMachine struct {
		StatusesSummary []statusCountJSON `json:"statusesSummary,omitempty"`
	} `json:"virtualMachine"`
	Statuses []statusJSON `json:"statuses"`
}

type statusCountJSON struct {
	Code  string `json:"code"`
	Count int    `json:"count"`
}

// getScaleSetView counts a Uniform set's machines by provisioning state. Flexible sets have no instance view.
func (s *Sim) getScaleSetView(r *request) (reply, *apiError) {
	g := r.group
	if g == nil {
		return reply{}, notFound(setType, r)
	}
	if g.kind == flexibleSet {
		return reply{}, badRequest("BadRequest",
			"Operation 'VirtualMachineScaleSets.instanceView.GET' is not allowed on Virtual Machine Scale Set '%s'.", g.spec.Name)
	}
	counts := map[string]int{}
	for _, m := range g.machines {
		if st := m.state.at(r.asOf); st.exists {
			counts["ProvisioningState/"+strings.ToLower(st.provisioning)]++
		}
	}
	st := g.state.at(r.asOf)
	view := scaleSetViewJSON{Statuses: []statusJSON{provisioningStatus(st.provisioning, st.failure, st.ended)}}
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		view.VirtualMachine.StatusesSummary = append(view.VirtualMachine.StatusesSummary, statusCountJSON{code, counts[code]})
	}
	return jsonReply(http.StatusOK, view), nil
}
