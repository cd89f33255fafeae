package azure

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/azureautoscaler/azure-autoscaler/internal/docgen"
)

var updateConfigurationDoc = flag.Bool("update-configuration-doc", false, "rewrite the tables of docs/configuration.md")

func TestConfigurationDoc(t *testing.T) {
	part := docgen.Part{Path: "../../docs/configuration.md", Name: "settings"}
	if err := part.Sync(configurationTables(), *updateConfigurationDoc); err != nil {
		t.Error(err)
	}
}

func configurationTables() string {
	var b strings.Builder
	in := newConfigInput()
	for _, section := range in.sections() {
		var rows [][]string
		for _, s := range section.rows {
			if s.Doc != "" {
				names := docgen.Code("<br>", slices.Concat(s.Keys, s.Variables)...)
				kind := s.Value.Type
				// A setting that says what it does when unset has no default that one could write.
				if value := s.Value.String(); value != "" && !strings.Contains(s.Doc, "Unset, ") {
					kind += ", `" + value + "`"
				}
				rows = append(rows, []string{names, kind, s.Doc})
			}
		}
		fmt.Fprintf(&b, "\n## %s\n\n%s", section.title, docgen.Table([]string{"Keys and variables", "Type and default", "Meaning"}, rows))
		if section.title == "Rate limits" {
			var keys []string
			for _, limit := range in.RateLimits.byKey() {
				keys = append(keys, limit.key)
			}
			fmt.Fprintf(&b, "\nA number that is 0 means its default. These objects, at the top level or under `Entries`, "+
				"take the same five keys\nfor one type of resource, and inherit what they leave out:\n%s.\n",
				docgen.Code(", ", keys...))
		}
	}
	return b.String()
}
