// Package doctor judges a set-up. It is given the facts, and makes no call.
package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/parking"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/quota"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/sizes"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

// Facts are what Azure has said of a set-up. Each error stands for a part that could not be read.
type Facts struct {
	// Credential names the identity.
	Credential string
	SignInErr  error

	Groups []Group
	// Missing are named by --nodes, Skipped match auto-discovery, and NearMisses almost do. None can be scaled.
	Missing, Skipped []LeftOut
	NearMisses       []resolver.NearMiss
	Discovers        bool
	// ListErrs are the failed lists of scale sets and agent pools. Incomplete says that groups may be missing for it.
	ListErrs   []error
	Incomplete bool

	// KeepsVacancies says that vacantCapacity is keep.
	KeepsVacancies bool
	Choosing

	Needs  []Need
	Grants map[string]Grant

	// Cluster is nil if there is no client for it.
	Cluster *Cluster
}

// Group is a node group that exists.
type Group struct {
	inspect.Group
	Source      template.Source
	TagProblems []template.Problem
	Mode        parking.Mode
	// Template is nil if it has none. Nodeless are its running machines that no Node matches.
	Template *corev1.Node
	Nodeless []scaling.Member
	// ReadErr is why its machines could not be listed.
	ReadErr error
	// DeleteErr is why a read that each delete needs has failed.
	DeleteErr error

	// Machines are its VM sizes, unless SizeErr. LiveSizesErr is why Azure's list of sizes is not at hand.
	Machines              []sizes.Size
	SizeErr, LiveSizesErr error
	// Cores is the quota that one machine takes.
	Cores    int
	QuotaErr error
	// Subnet is its fullest, or nil if none is known. SubnetErr is why one could not be read.
	Subnet    *quota.Headroom
	SubnetErr error
	// PriceErr is why it has no price, if something goes by prices.
	PriceErr error

	// ResourceGroup is a scale set's own. Cluster and ClusterResourceGroup are those of the settings.
	ResourceGroup, Cluster, ClusterResourceGroup string

	// IfEmpty is zero for a kind that can grow from zero.
	IfEmpty Advice
	// OfScaleSet means that its machines are a scale set's, and ScaleSet that we also write to that set.
	OfScaleSet, ScaleSet bool
	Overprovisions       bool
	// AutoscaleRule names the enabled Azure Monitor setting that scales the set.
	AutoscaleRule    string
	AutoscaleRuleErr error
	// AKSAutoscales says that AKS's autoscaler is on for the pool, and AutoscaleProfile that a VMs pool has bounds.
	AKSAutoscales, AutoscaleProfile bool
	PoolDeallocates                 bool
	PoolErr                         error
}

// Advice is a problem and its fix, each a sentence.
type Advice struct{ Problem, Fix string }

// LeftOut is a group that is not scaled.
type LeftOut struct {
	Name     string
	Problems []nodespec.Problem
	// Nearest is the name in Azure that was likely meant.
	Nearest string
}

// Examine runs every check. One that lacks its facts says so, and the others go on.
func Examine(f Facts) []inspect.Check {
	check := func(name, summary string, findings ...[]inspect.Finding) inspect.Check {
		if f.SignInErr != nil {
			return inspect.NewCheck(name, "", unchecked("Azure cannot be asked without signing in.", "Fix sign-in first.")...)
		}
		return inspect.NewCheck(name, summary, slices.Concat(findings...)...)
	}
	checks := []inspect.Check{
		inspect.NewCheck("sign-in", "Signed in with "+f.Credential+".", f.signIn()...),
		check("permissions", "The identity has every action that these groups need. Only selftest finds locks and policies.", f.permissions()),
		check("groups", "Found and read "+count(len(f.Groups), "group")+".", f.groups()),
		check("discovery", f.discoverySummary(), f.discovery()),
		check("tags", "No template tag is malformed.", f.each(Group.tags)),
		check("quota", "No quota keeps a group from its maximum.", f.each(Group.quota), f.sharedQuota()),
		check("ceilings", "No subnet or limit of Azure's keeps a group from its maximum.", f.each(Group.ceilings)),
		check("prices", f.pricesSummary(), f.each(f.prices), f.rebalancing()),
		check("sizes", "Every size is on offer where its group is.", f.each(Group.sizes)),
		check("vacancies", "Every place in Azure's counts has a machine.", f.each(f.vacancies)),
		check("overprovisioning", "No scale set overprovisions.", f.each(Group.overprovisioning)),
		check("zones", "No group spans several zones.", f.each(Group.zones)),
		check("writers", "Nothing else is known to change the counts.", f.each(Group.writers)),
		check("scale-down", "Every group that asks for deallocate mode has it.", f.each(Group.scaleDown)),
	}
	if f.SignInErr != nil {
		return checks
	}
	return append(checks, f.clusterChecks()...)
}

func (f Facts) each(check func(Group) []inspect.Finding) (findings []inspect.Finding) {
	if len(f.Groups) == 0 {
		return unchecked("There is no group to check.", "Fix what is reported under groups first.")
	}
	for _, g := range f.Groups {
		findings = append(findings, about(g.Name, check(g))...)
	}
	return findings
}

func (f Facts) signIn() []inspect.Finding {
	switch {
	case f.SignInErr == nil:
		return nil
	case armerr.Is(f.SignInErr, armerr.Denied):
		return finding(inspect.Error, sentence(f.SignInErr.Error()),
			"If this is the wrong identity, the config command shows which setting chose it. "+
				"Otherwise check its tenant, its client ID and its secret, certificate or federated credential.")
	}
	return finding(inspect.Error, "Cannot sign in with "+f.Credential+": "+sentence(f.SignInErr.Error()),
		"Check DNS, the proxy settings and network policies. A managed identity works only on an Azure VM; "+
			"on a workstation, set authMethod to cli.")
}

func finding(severity inspect.Severity, problem, fix string) []inspect.Finding {
	return []inspect.Finding{{Severity: severity, Problem: problem, Fix: fix}}
}

func unchecked(problem, fix string) []inspect.Finding {
	return finding(inspect.Unchecked, problem, fix)
}

// unreadable reports a read that failed. The action is the one that the read takes.
func unreadable(subject string, err error, action string) []inspect.Finding {
	if armerr.Is(err, armerr.Denied) {
		return unchecked("The identity may not read "+subject+".", "Grant it "+action+".")
	}
	return unchecked("Cannot read "+subject+": "+sentence(err.Error()), remedy(err))
}

func remedy(err error) string {
	switch armerr.Of(err).Class {
	case armerr.Denied:
		return "Grant the action that Azure names."
	case armerr.NotFound:
		return "Check subscriptionId, resourceGroup, clusterName and clusterResourceGroup; the config command shows them."
	case armerr.Throttled:
		return "Try again in a minute. If it lasts, look for other heavy clients in the subscription."
	default:
		return "Try again, with a longer --timeout if Azure is slow. If it lasts, check the network path to Azure."
	}
}

func about(group string, findings []inspect.Finding) []inspect.Finding {
	for i := range findings {
		findings[i].Groups = []string{group}
	}
	return findings
}

// sentence makes one of a message that was written to be part of an error.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	if text = strings.ToUpper(text[:1]) + text[1:]; strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

var plainWord = regexp.MustCompile(`^[\w.=-]+$`)

// az writes a command for a POSIX shell. Names in Azure may hold spaces and brackets.
func az(command string, words ...string) string {
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		command += " " + word
	}
	return "az " + command
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
