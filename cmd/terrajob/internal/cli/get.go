package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
)

func (a *app) getCommand() *cobra.Command {
	var output format
	var everywhere bool
	var selector string
	do := func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			object, err := a.terraform(ctx, args[0])
			if err != nil {
				return err
			}
			return write(a, output, forOutput(object, "Terraform"), func() { a.describe(object) })
		}
		matching, err := labels.Parse(selector)
		if err != nil {
			return exitf(exitUsage, "--selector: %v", err)
		}
		list := &v1alpha1.TerraformList{}
		if err := a.api.List(ctx, list, a.scope(everywhere),
			client.MatchingLabelsSelector{Selector: matching}); err != nil {
			return explainNoMatch(err)
		}
		return writeList(a, output, "Terraform", list.Items, func() { a.listTerraforms(list.Items, everywhere) })
	}
	command := a.online("get [NAME]", "List Terraform objects, or show one in detail", cobra.MaximumNArgs(1), do)
	command.ValidArgsFunction, command.Aliases = a.completeNames, []string{"list"}
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list in every namespace")
	command.Flags().StringVarP(&selector, "selector", "l", "", "label selector")
	output.bind(command)
	return command
}

func (k *kube) scope(everywhere bool) client.InNamespace {
	if everywhere {
		return ""
	}
	return client.InNamespace(k.namespace)
}

// forOutput makes an object look as kubectl prints it.
func forOutput(object client.Object, kind string) client.Object {
	object.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetManagedFields(nil)
	return object
}

func writeList[T any, P interface {
	*T
	client.Object
}](a *app, output format, kind string, items []T, forPeople func()) error {
	list := struct {
		metav1.TypeMeta `json:",inline"`
		Items           []client.Object `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, []client.Object{}}
	for i := range items {
		list.Items = append(list.Items, forOutput(P(&items[i]), kind))
	}
	if len(items) == 0 {
		forPeople = func() { a.say("No %s objects found.", kind) }
	}
	return write(a, output, list, forPeople)
}

func readyOf(conditions []metav1.Condition) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(conditions, v1alpha1.ConditionReady), &metav1.Condition{
		Status: metav1.ConditionUnknown, Message: "The dispatcher has not seen it yet.",
	})
}

func (a *app) listTerraforms(objects []v1alpha1.Terraform, everywhere bool) {
	rows := [][]string{{"NAMESPACE", "NAME", "READY", "REASON", "AGE", "MESSAGE"}}
	for _, object := range objects {
		ready := readyOf(object.Status.Conditions)
		rows = append(rows, []string{
			object.Namespace, object.Name, string(ready.Status), ready.Reason, ago(object.CreationTimestamp.Time),
			job.OneLine(ready.Message, 160),
		})
	}
	for i := 0; i < len(rows) && !everywhere; i++ {
		rows[i] = rows[i][1:]
	}
	a.table(rows)
}

func (a *app) describe(object *v1alpha1.Terraform) {
	spec, status := object.Spec, object.Status
	rows := [][]string{
		{"Name:", object.Namespace + "/" + object.Name},
		{"Source:", strings.TrimSpace(fmt.Sprintf("%s %s %s", spec.SourceRef.Kind, spec.SourceRef.Name, spec.Path))},
	}
	add := func(present bool, label, format string, args ...any) {
		if present {
			rows = append(rows, []string{label, fmt.Sprintf(format, args...)})
		}
	}
	ready := readyOf(status.Conditions)
	add(true, "Ready:", "%s (%s). %s", ready.Status, ready.Reason, ready.Message)
	for _, condition := range status.Conditions {
		add(condition.Status == metav1.ConditionTrue && condition.Message != ready.Message &&
			condition.Type != v1alpha1.ConditionInterrupted, condition.Type+":", "%s", condition.Message)
	}
	add(status.LastAppliedRevision != "", "Applied:", "%s", status.LastAppliedRevision)
	if run := status.Run; run != nil {
		add(true, "Run:", "%s (%s), started %s ago: %s",
			run.ID, run.Kind, ago(run.StartedAt.Time), cmp.Or(run.Outcome, "open"))
	}
	if state := status.State; state != nil {
		add(true, "State:", "%d resources, serial %d, backend %s", state.Resources, state.Serial, state.Backend)
	}
	if hold := status.Hold; hold != nil {
		add(true, "Hold:", "%s", hold.Message)
		for _, untracked := range hold.Untracked {
			add(true, "", "not in state: %s", untracked)
		}
	}
	add(len(status.AvailableOutputs) > 0, "Outputs:", "%s", strings.Join(status.AvailableOutputs, ", "))
	add(status.Plan.Pending != "", "Plan:", "%s: %s", status.Plan.Pending, status.Plan.Counts)
	for _, change := range status.Plan.Changes {
		add(status.Plan.Pending != "", "", "%s %s", change.Action, change.Address)
	}
	a.table(rows)
}

func (a *app) suspendCommand(verb string, suspend bool, short string) *cobra.Command {
	do := func(ctx context.Context, object *v1alpha1.Terraform, _ []string) error {
		err := a.api.Patch(ctx, object,
			client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"suspend":%t}}`, suspend)))
		if err == nil {
			a.say("%s is %sed.", object.Name, strings.TrimSuffix(verb, "e"))
		}
		return err
	}
	return a.onObject(verb+" NAME", short, cobra.ExactArgs(1), do)
}
