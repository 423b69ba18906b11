package controller

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
)

// whyNot returns the reason to refuse a request for a run, or "".
func whyNot(request v1alpha1.RequestSpec, f facts, allowShell bool) string {
	session := request.Action == v1alpha1.ActionExec || request.Action == v1alpha1.ActionShell
	last := f.current.LastRun
	switch {
	case request.Action == v1alpha1.ActionShell && !allowShell:
		return `Shells are off. An administrator can set the chart's allowShell; "terrajob exec" needs no such setting.`
	case f.spec.Suspend && !session:
		return fmt.Sprintf(`The object is suspended. Undo that with "terrajob resume %s".`, f.name.Name)
	case f.unresolved != nil && (session || !f.deleting):
		return f.unresolved.Error()
	case request.Action == v1alpha1.ActionAdopt && (last == nil || last.Reason != string(job.ReasonBackendChanged)):
		return "The last run found no change of backend, so there is nothing to adopt."
	case request.Action == v1alpha1.ActionUnlock && f.current.Backend == job.ManagedBackend:
		return "Managed state has no lock to release."
	case request.Action == v1alpha1.ActionExec:
		return whyNotExec(request.Arguments)
	case request.Action == v1alpha1.ActionApprove:
		return whyNotApprove(request.Plan, f)
	}
	return ""
}

func whyNotApprove(id string, f facts) string {
	switch plan := f.waiting(); {
	case !f.mayApply():
		return "The object has planOnly or approvePlan: disable, so no plan of it is applied."
	case plan != nil && plan.ID == id:
		return ""
	case id == f.current.LastAppliedPlan:
		return fmt.Sprintf("Plan %s was applied already.", id)
	case plan != nil:
		return fmt.Sprintf(`Plan %s is superseded, or was never made. %s is waiting: read it with "terrajob plan %s".`,
			id, plan.ID, f.name.Name)
	}
	return fmt.Sprintf("Plan %s is superseded or spent, and no other is waiting yet.", id)
}

// whyNotExec refuses the commands whose purpose is to print secrets, since a run's output is a log.
func whyNotExec(arguments []string) string {
	prints := slices.Contains(arguments, "state") && slices.Contains(arguments, "pull")
	words := slices.DeleteFunc(slices.Clone(arguments), func(argument string) bool {
		return strings.HasPrefix(argument, "-")
	})
	prints = prints || (len(words) > 1 && words[0] == "output") // Asked for by name, a sensitive output is shown.
	for _, argument := range arguments {
		flag, _, _ := strings.Cut(strings.TrimLeft(argument, "-"), "=")
		prints = prints || (strings.HasPrefix(argument, "-") &&
			slices.Contains([]string{"json", "raw", "show-sensitive"}, flag))
	}
	if prints {
		return `That command would print secrets into the run's log. Use "terrajob state pull", or a shell.`
	}
	return ""
}
