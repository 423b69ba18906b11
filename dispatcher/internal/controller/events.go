package controller

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/pod"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

const maxEventMessage = 1024

type event struct{ kind, reason, message string }

func (p *pass) note(reason, format string, args ...any) {
	p.events = append(p.events, event{corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...)})
}

func (p *pass) warn(reason, format string, args ...any) {
	p.events = append(p.events, event{corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...)})
}

// emit creates each event itself. client-go's recorder would drop or merge those of a busy object, plan ids and all.
func (p *pass) emit(ctx context.Context) {
	for _, e := range p.events {
		now, logger := metav1.NewTime(p.Now()), p.logRun(ctx)
		logger.Info(job.OneLine(e.message, maxMessage), "reason", e.reason)
		if p.object.UID == "" {
			continue
		}
		event := &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: p.name.Namespace, GenerateName: pod.Shorten(p.name.Name, 50) + "-",
			},
			InvolvedObject: corev1.ObjectReference{
				APIVersion: v1alpha1.GroupVersion.String(),
				Kind:       "Terraform",
				Namespace:  p.name.Namespace,
				Name:       p.name.Name,
				UID:        p.object.UID,
			},
			Type: e.kind, Reason: e.reason, Message: job.OneLine(e.message, maxEventMessage),
			FirstTimestamp: now, LastTimestamp: now, Count: 1, Source: corev1.EventSource{Component: "terrajob"},
		}
		if p.Notify != nil {
			p.Notify(event.DeepCopy(), p.object.Status.LastAttemptedRevision)
		}
		if err := p.Live.Create(ctx, event); err != nil && p.namespace.DeletionTimestamp == nil {
			logger.Error(err, "Cannot create an event")
		}
	}
	p.events = nil
}

// announce counts a closed run, and tells of it.
func (p *pass) announce(run *store.Run, end ending) {
	p.Metrics.Runs.WithLabelValues(string(run.Kind), string(run.Outcome)).Inc()
	p.Metrics.PhaseSeconds.WithLabelValues("total").Observe(run.Finished.Sub(run.Started).Seconds())
	for _, phase := range []string{"fetch", "init", "plan", "apply"} {
		if seconds, timed := end.Seconds[phase]; timed {
			p.Metrics.PhaseSeconds.WithLabelValues(phase).Observe(min(max(seconds, 0),
				run.Finished.Sub(run.Started).Seconds()))
		}
	}
	if run.Reason == string(problem.ResultDamaged) || run.Reason == string(job.ReasonInputUnavailable) {
		p.countDamage()
	}
	if run.Drift && run.Kind != store.RunApply && run.Counts != (store.Counts{}) &&
		run.Outcome == store.OutcomeApplied {
		p.warn(reasonDriftDetected, "Run %s found drift: %s.", run.ID, addressesOf(p.notes(), run.Counts))
	}
	switch {
	case run.Outcome == store.OutcomeInterrupted:
		p.warn(string(run.Outcome), "%s", p.notes().Failure)
	case run.Reason != "":
		p.warn(run.Reason, "%s", p.notes().Failure)
	case run.Outcome == store.OutcomeApplied || (run.Outcome != store.OutcomePlanned && !run.Routine):
		p.note(string(run.Outcome), "%s", describeEnd(run, ""))
	}
}

// describeEnd says how a closed run ended. failure is the explanation of one that did not succeed, if that is known.
func describeEnd(run *store.Run, failure string) string {
	switch {
	case run.Reason != "":
		return cmp.Or(failure, fmt.Sprintf("Run %s ended: %s (%s).", run.ID, run.Outcome, run.Reason))
	case run.Outcome == store.OutcomeApplied:
		return fmt.Sprintf("Run %s applied %s: %s.", run.ID, run.Plan, v1alpha1.Counts(run.Counts))
	case run.Outcome == store.OutcomePlanned:
		return fmt.Sprintf("Run %s made %s: %s.", run.ID, run.Plan, v1alpha1.Counts(run.Counts))
	case run.Outcome == store.OutcomeRan:
		return fmt.Sprintf("Run %s, the %s of %s, ended with exit code %d.", run.ID, run.Kind, run.Author, run.ExitCode)
	}
	return fmt.Sprintf("Run %s found nothing to change.", run.ID)
}
