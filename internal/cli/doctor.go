package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

const (
	// findingIndent is where a check's text starts, after its mark and the longest name.
	findingIndent = 20
	// maxNamedGroups keeps a finding that holds for a hundred groups readable. The JSON has them all.
	maxNamedGroups = 8
)

// diagnosis is the output of doctor -o json.
type diagnosis struct {
	// OK is false if something would stop scaling.
	OK     bool            `json:"ok"`
	Checks []inspect.Check `json:"checks"`
}

func newDoctorCommand(p Process) *cobra.Command {
	var flags inspectFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a set-up, and say how to fix what is wrong",
		Long: `Check the settings, sign-in, permissions, groups, auto-discovery, template tags, quota, ceilings,
prices, sizes, vacant places, overprovisioning, zones, other writers and deallocate mode. With access to
the cluster, also check its Nodes, the templates against them, how many are unready, and the groups of the
autoscaler that runs today. The exit code is 1 if something would stop scaling. It takes the flags and
settings of "run", and never writes to Azure.`,
		Example: `  azure-autoscaler doctor --demo
  azure-autoscaler doctor --cloud-config azure.json --node-group-auto-discovery=label:cluster-autoscaler-name=prod`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.noOperands(cmd, p, args); err != nil {
				return err
			}
			checks, err := diagnose(cmd, p, &flags)
			if err != nil {
				return err
			}
			return printDiagnosis(p, checks, flags.format)
		},
	}
	flags.addTo(cmd, p, "table", "json")
	flags.addClusterTo(cmd)
	cmd.Flags().StringSliceVar(&flags.autoscaler.Expanders, "expander", nil, "the `names` that run gets; with price or azure, prices are checked")
	return cmd
}

func diagnose(cmd *cobra.Command, p Process, flags *inspectFlags) ([]inspect.Check, error) {
	inspector, invalid := flags.open(cmd, p)
	var findings []inspect.Finding
	add := func(severity inspect.Severity, problems []string) {
		for _, problem := range problems {
			const fix = "Correct it. The config command shows where each setting comes from."
			findings = append(findings, inspect.Finding{Severity: severity, Problem: problem, Fix: fix})
		}
	}
	add(inspect.Error, lines(invalid))
	if !flags.demo {
		add(inspect.Warning, azure.ExplainConfig(flags.cloudConfig, p.Getenv).Warnings)
	}
	checks := []inspect.Check{inspect.NewCheck("settings", "The settings and flags are valid.", findings...)}
	if invalid != nil {
		return append(checks, inspect.NewCheck("Azure", "", inspect.Finding{
			Severity: inspect.Unchecked, Problem: "Azure cannot be asked without valid settings.", Fix: "Fix the settings first.",
		})), nil
	}
	defer inspector.Close()
	err := flags.wait(cmd, p, "Checking the set-up in Azure", func(ctx context.Context) error {
		checks = append(checks, inspector.Diagnose(ctx)...)
		return nil
	})
	return checks, err
}

func printDiagnosis(p Process, checks []inspect.Check, format string) (err error) {
	ok := !slices.ContainsFunc(checks, func(c inspect.Check) bool { return c.Result == inspect.Error })
	if format == "json" {
		err = writeJSON(p.Stdout, diagnosis{ok, checks})
	} else {
		err = renderChecks(newPage(p), checks, cell{text: "Nothing was found that would stop scaling. ", colour: green},
			cell{text: "Scaling would not work as it should. ", colour: red}).writeTo(p.Stdout)
	}
	if err == nil && !ok {
		return exitCode(1)
	}
	return err
}

var marks = map[inspect.Severity]cell{
	inspect.OK:        {text: "✓", colour: green},
	inspect.Advice:    {text: "i", colour: green},
	inspect.Warning:   {text: "!", colour: yellow},
	inspect.Error:     {text: "✗", colour: red},
	inspect.Unchecked: {text: "?", colour: dim},
}

// renderChecks ends with one of two verdicts.
func renderChecks(out *page, checks []inspect.Check, passed, failed cell) *page {
	counts := map[inspect.Severity]int{}
	var lastFix string
	for _, check := range checks {
		label := func(severity inspect.Severity) cell {
			mark := marks[severity]
			return cell{text: fmt.Sprintf("%-*s", findingIndent, mark.text+" "+check.Name), colour: mark.colour}
		}
		if len(check.Findings) == 0 {
			out.paragraph(0, label(inspect.OK), check.Summary)
		}
		for _, f := range check.Findings {
			counts[f.Severity]++
			out.paragraph(0, label(f.Severity), nameGroups(f.Groups)+f.Problem)
			if f.Fix != "" && (f.Severity != inspect.Unchecked || f.Fix != lastFix) { // One cause can hold up many checks.
				out.paragraph(findingIndent, cell{text: "Fix: ", colour: bold}, f.Fix)
			}
			lastFix = f.Fix
		}
	}
	verdict := passed
	if counts[inspect.Error] > 0 {
		verdict = failed
	}
	out.WriteString("\n")
	out.paragraph(0, verdict, fmt.Sprintf("Errors: %d, warnings: %d, not checked: %d.",
		counts[inspect.Error], counts[inspect.Warning], counts[inspect.Unchecked]))
	return out
}

func nameGroups(groups []string) string {
	if len(groups) == 0 {
		return ""
	}
	var names []string
	for _, group := range groups[:min(len(groups), maxNamedGroups)] {
		names = append(names, shortName(group))
	}
	if more := len(groups) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ") + ": "
}
