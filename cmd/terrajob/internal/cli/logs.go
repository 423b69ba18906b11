package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/job"
)

func (a *app) logsCommand() *cobra.Command {
	var run string
	var follow bool
	do := func(ctx context.Context, object *v1alpha1.Terraform, _ []string) error {
		if run == "" {
			var err error
			if run, err = a.newestRun(ctx, object, follow); err != nil {
				return err
			}
		}
		if follow {
			return a.followRun(ctx, object, run)
		}
		status, printed, err := a.printStoredLog(ctx, object, run, 0)
		if err == nil && printed == 0 {
			a.say("No log is stored. %s", status.Message)
		}
		return err
	}
	command := a.onObject("logs NAME", "Print the log of the current or last run, even when its Job is gone",
		cobra.ExactArgs(1), do)
	command.Flags().StringVar(&run, "run", "", "print the log of this run")
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends")
	return command
}

// newestRun returns the id of the object's current or last run. With wait, it gives a new object time to start one.
func (a *app) newestRun(ctx context.Context, object *v1alpha1.Terraform, wait bool) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.timeout, readPatience))
	defer cancel()
	err := poll(ctx, func() (bool, error) {
		ready := readyOf(object.Status.Conditions)
		if !wait || object.Status.Run != nil || ready.Status != metav1.ConditionUnknown || object.Spec.Suspend {
			return true, nil
		}
		return false, a.api.Get(ctx, client.ObjectKeyFromObject(object), object)
	})
	if object.Status.Run != nil {
		return object.Status.Run.ID, nil
	}
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return "", err
	}
	return "", exitf(exitRefused, "%s has had no run yet. %s", object.Name, readyOf(object.Status.Conditions).Message)
}

func (a *app) printStoredLog(
	ctx context.Context, object *v1alpha1.Terraform, run string, skip int64,
) (status v1alpha1.RequestStatus, printed int64, err error) {
	status, err = a.read(ctx, object, v1alpha1.RequestSpec{Action: v1alpha1.ActionLogs, Run: run},
		func(log io.Reader) (err error) {
			printed, err = a.printEngineText(log, skip)
			return err
		})
	return status, max(printed, skip), err
}

// followRun prints a run's log until the run is closed: from its pod if the caller may, and else from the bucket.
func (a *app) followRun(ctx context.Context, object *v1alpha1.Terraform, run string) error {
	var printed int64
	usePod, nextRead := true, time.Time{}
	return poll(ctx, func() (bool, error) {
		newest, err := a.terraform(ctx, object.Name)
		if err != nil {
			return true, err
		}
		shown := newest.Status.Run
		open := shown.IsOpen() && shown.ID == run
		if usePod = usePod && open && shown.Cluster == ""; usePod {
			pod, err := a.startedPod(ctx, shown)
			if err == nil && pod != "" {
				printed, err = a.printPodLog(ctx, shown.Namespace, pod)
			}
			usePod = err == nil && pod == ""
			return false, nil
		}
		if open && time.Now().Before(nextRead) {
			return false, nil
		}
		nextRead = time.Now().Add(2 * time.Second)
		_, printed, err = a.printStoredLog(ctx, object, run, printed)
		return !open, err
	})
}

// startedPod returns the name of a run's pod, or "" while it has not started.
func (k *kube) startedPod(ctx context.Context, run *v1alpha1.RunStatus) (string, error) {
	var pods corev1.PodList
	err := k.api.List(ctx, &pods, client.InNamespace(run.Namespace), client.MatchingLabels{
		v1alpha1.LabelRun: run.ID, batchv1.JobNameLabel: run.Job,
	})
	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodPending {
			return pod.Name, nil
		}
	}
	return "", err
}

func (a *app) printPodLog(ctx context.Context, namespace, pod string) (int64, error) {
	stream, err := a.core.CoreV1().Pods(namespace).GetLogs(pod, &corev1.PodLogOptions{
		Container: job.Container, Follow: true,
	}).Stream(ctx)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	return a.printEngineText(stream, 0)
}
