package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/store"
)

const (
	probeName     = "terrajob-doctor"
	probePatience = 3 * time.Minute
	reinstall     = "Install or upgrade the chart, or apply manifests/install again."
)

// A diagnosis is the outcome of one check.
type diagnosis struct {
	Check   string `json:"check"`
	Passed  bool   `json:"passed"`
	Problem string `json:"problem,omitempty"`
	Mend    string `json:"mend,omitempty"`
}

// A check is one thing that the doctor looks at.
type check struct {
	name string
	run  func(context.Context, *zoneFlags) error
	mend string
}

func (a *app) checks() []check {
	return []check{
		{"CRDs", a.checkCRDs, reinstall},
		{"dispatcher", a.checkDispatcher,
			`Read "kubectl logs deployment/terrajob" in its namespace, which names the cause.`},
		{"RBAC", a.checkRBAC, reinstall},
		{"admission policy", a.checkAdmission, reinstall + " Until then every request is refused."},
		{"store", a.checkStore, "Check the chart's store values, the credentials and the bucket policy. " +
			"Under workload identity this check uses your own AWS_* variables."},
		{"keyring", a.checkKeyring, `Restore the original keyring, with "terrajob keys recover" or from a backup, ` +
			"or point the chart at the original bucket."},
		{"probe Job", a.checkProbe, "Look the reason up in docs/troubleshooting.md."},
	}
}

func (a *app) doctorCommand() *cobra.Command {
	var z zoneFlags
	var output format
	do := func(ctx context.Context, _ []string) error { return a.diagnose(ctx, &z, output) }
	command := a.online("doctor", "Check the installation, then run a probe Job in the namespace", cobra.NoArgs, do)
	output.bind(command)
	return z.bindStore(command)
}

// diagnose runs every check, and prints each outcome as it comes unless output asks for a document.
func (a *app) diagnose(ctx context.Context, z *zoneFlags, output format) error {
	if err := a.api.Get(ctx, client.ObjectKey{Name: a.namespace}, &corev1.Namespace{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the namespace %s, in which the probe is to run, does not exist; "+
			"create it, or correct --namespace", a.namespace)
	}
	var diagnoses []diagnosis
	healthy := true
	for _, check := range a.checks() {
		d := diagnosis{Check: check.name, Passed: true}
		if err := check.run(ctx, z); err != nil {
			d, healthy = diagnosis{check.name, false, err.Error(), check.mend}, false
		}
		diagnoses = append(diagnoses, d)
		if output == "" && d.Passed {
			a.print("ok      %s", d.Check)
		} else if output == "" {
			a.print("FAILED  %s: %s\n        %s", d.Check, d.Problem, d.Mend)
		}
	}
	return cmp.Or(write(a, output, diagnoses, func() {}), unlessReady(healthy))
}

func (a *app) checkCRDs(context.Context, *zoneFlags) error {
	served, err := a.core.Discovery().ServerResourcesForGroupVersion(v1alpha1.GroupVersion.String())
	if err != nil {
		return fmt.Errorf("%s: %w", v1alpha1.GroupVersion, err)
	}
	for _, name := range []string{
		"terraforms", "terraformrequests", "trustzones", "runnerclusters", "referencegrants",
	} {
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == name }) {
			return fmt.Errorf("%s.%s is missing", name, v1alpha1.GroupVersion.Group)
		}
	}
	return nil
}

func (a *app) checkDispatcher(ctx context.Context, z *zoneFlags) error {
	deployment, err := a.dispatcher(ctx, z)
	if err == nil && deployment.Status.ReadyReplicas == 0 {
		return fmt.Errorf("no replica in %s is ready", deployment.Namespace)
	}
	return err
}

func (a *app) checkRBAC(ctx context.Context, z *zoneFlags) error {
	deployment, err := a.dispatcher(ctx, z)
	if err != nil {
		return err
	}
	var missing []string
	for _, need := range []struct{ group, resource, verbs string }{
		{"terrajob.dev", "terraforms", "get watch patch"}, {"terrajob.dev", "terraforms/status", "patch"},
		{"terrajob.dev", "terraformrequests", "get watch create delete"},
		{"terrajob.dev", "terraformrequests/status", "update"},
		{"batch", "jobs", "get watch create patch delete"}, {"", "pods", "list watch patch"},
		{"", "events", "list create"},
		{"", "secrets", "get watch create update delete"}, {"", "configmaps", "get watch create update delete"},
		{"source.toolkit.fluxcd.io", "gitrepositories", "get watch"},
	} {
		name, subresource, _ := strings.Cut(need.resource, "/")
		for verb := range strings.FieldsSeq(need.verbs) {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + deployment.Namespace + ":" +
					deployment.Spec.Template.Spec.ServiceAccountName,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: a.namespace, Group: need.group, Resource: name, Subresource: subresource, Verb: verb,
				},
			}}
			if err := a.api.Create(ctx, review); err != nil {
				return err
			}
			if !review.Status.Allowed {
				missing = append(missing, verb+" "+need.resource)
			}
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the dispatcher may not %s", strings.Join(missing, ", "))
	}
	return nil
}

func (a *app) checkAdmission(ctx context.Context, _ *zoneFlags) error {
	err := a.api.Create(ctx, &v1alpha1.TerraformRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: probeName},
		Spec:       v1alpha1.RequestSpec{Terraform: probeName, Action: v1alpha1.ActionSync, User: "terrajob:nobody"},
	}, client.DryRunAll)
	if err != nil && strings.Contains(err.Error(), v1alpha1.RequestPolicy) {
		return nil
	}
	return cmp.Or(err, errors.New("a request in another's name is not refused"))
}

func (a *app) checkStore(ctx context.Context, z *zoneFlags) error {
	bucket, err := a.bucket(ctx, z)
	if err != nil {
		return err
	}
	return store.Probe(ctx, bucket)
}

func (a *app) checkKeyring(ctx context.Context, z *zoneFlags) error {
	_, _, err := a.openStore(ctx, z)
	if settings, failed := a.settingsOf(ctx, z); failed == nil && len(settings.recovery) == 0 {
		a.say(`Note: there is no recovery recipient, so keep a backup from "terrajob keys export".`)
	}
	return err
}

// checkProbe plans a module that touches nothing, and reads the plan back as a tenant would.
func (a *app) checkProbe(ctx context.Context, z *zoneFlags) error {
	if err := a.checkDispatcher(ctx, z); err != nil {
		return errors.New("not run, since the dispatcher is not ready")
	}
	name := metav1.ObjectMeta{Namespace: a.namespace, Name: probeName}
	module := &corev1.ConfigMap{
		ObjectMeta: name, Data: map[string]string{"main.tf": `resource "terraform_data" "probe" {}`},
	}
	probe := &v1alpha1.Terraform{ObjectMeta: name, Spec: v1alpha1.TerraformSpec{PlanOnly: true}}
	probe.Spec.SourceRef.Kind, probe.Spec.SourceRef.Name = "ConfigMap", probeName
	for _, object := range []client.Object{module, probe} {
		if err := a.api.Create(ctx, object); err != nil {
			return err
		}
		defer a.api.Delete(context.WithoutCancel(ctx), object) //nolint:errcheck // The next doctor names what is left.
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	var ready metav1.Condition
	err := poll(ctx, func() (bool, error) {
		err := a.api.Get(ctx, client.ObjectKeyFromObject(probe), probe)
		ready = readyOf(probe.Status.Conditions)
		return ready.Status == metav1.ConditionFalse && !probe.Status.Run.IsOpen(), err
	})
	if ready.Reason != "PlanOnly" {
		return errors.Join(fmt.Errorf("%s: %s", ready.Reason, ready.Message), err)
	}
	_, err = a.read(ctx, probe, v1alpha1.RequestSpec{Action: v1alpha1.ActionPlan}, func(io.Reader) error { return nil })
	return err
}
