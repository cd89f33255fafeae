package doctor

import (
	"regexp"
	"slices"
	"strings"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

// Need is a role action that the set-up takes.
type Need struct {
	Action string
	// Scope is where the action should be granted. Resource, if set, is a narrower scope that is enough.
	Scope, Resource string
	// Group is empty if the action serves them all.
	Group string
	// Purpose completes "it is needed to". Scaling goes on without an Optional action.
	Purpose  string
	Optional bool
}

// Grant is what Azure's permissions API says of one scope.
type Grant struct {
	Permissions []Permission
	Err         error
}

// Permission is one role's actions. Its NotActions take nothing away from another role.
type Permission struct {
	Actions    []string `json:"actions"`
	NotActions []string `json:"notActions"`
}

// Allows reports whether some role has the action.
func (g Grant) Allows(action string) bool {
	covers := func(pattern string) bool { return matches(pattern, action) }
	return slices.ContainsFunc(g.Permissions, func(p Permission) bool {
		return slices.ContainsFunc(p.Actions, covers) && !slices.ContainsFunc(p.NotActions, covers)
	})
}

// matches ignores case, and lets a * stand for any text, slashes included.
func matches(pattern, action string) bool {
	if !strings.Contains(pattern, "*") {
		return strings.EqualFold(pattern, action)
	}
	matched, _ := regexp.MatchString("(?i)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", action)
	return matched
}

func (f Facts) permissions() (findings []inspect.Finding) {
	for _, need := range f.Needs {
		findings = append(findings, f.permission(need)...)
	}
	return findings
}

func (f Facts) permission(need Need) []inspect.Finding {
	const readPermissions = "Microsoft.Authorization/permissions/read there"
	switch wide, narrow := f.Grants[need.Scope], f.Grants[need.Resource]; {
	case wide.Allows(need.Action) || narrow.Allows(need.Action):
		return nil
	case wide.Err != nil:
		return unreadable("its permissions on "+need.Scope, wide.Err, readPermissions)
	case narrow.Err != nil && !armerr.Is(narrow.Err, armerr.Denied):
		return unreadable("its permissions on "+need.Resource, narrow.Err, readPermissions)
	case need.Group != "":
		return about(need.Group, need.missing())
	}
	return need.missing()
}

// lacks reports whether a group needs the action, and Azure has said that no role gives it.
func (f Facts) lacks(group, action string) bool {
	missing := func(found inspect.Finding) bool { return found.Severity != inspect.Unchecked }
	return slices.ContainsFunc(f.Needs, func(need Need) bool {
		return need.Group == group && need.Action == action && slices.ContainsFunc(f.permission(need), missing)
	})
}

func (n Need) missing() []inspect.Finding {
	severity := inspect.Error
	if n.Optional {
		severity = inspect.Warning
	}
	return finding(severity, "The identity lacks "+n.Action+", which it needs to "+n.Purpose+".",
		"Assign it a role with that action on "+n.Scope)
}
