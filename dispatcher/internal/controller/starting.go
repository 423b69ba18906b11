package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/internal/pod"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
)

// awaitStart names what keeps a pod from starting, and gives up on it when waiting has no point.
func (p *pass) awaitStart(ctx context.Context, o openRun, seen sighting, a pod.Assessment) (verdict, error) {
	age := p.Now().Sub(seen.began(o.Run))
	if a.Cause == "" && age >= startPoll {
		var final bool
		if a.Cause, final = p.warningAbout(ctx, o, seen); final {
			return p.abandon(ctx, o, notStarted(a.Cause))
		}
	}
	changed := o.Generation != p.object.Generation
	if o.CancelledBy != "" || (a.Cause != "" && (changed || age > p.StartTimeout)) || age > slowStart*p.StartTimeout {
		return p.abandon(ctx, o,
			notStarted(cmp.Or(a.Cause, fmt.Sprintf("its pod was still not running after %s", age.Round(time.Second)))))
	}
	v := p.running(o, startPoll)
	if a.Cause != "" {
		v = notReady(string(problem.PodNotStarted), "Run %s has not started: %s", o.ID, sentence(a.Cause))
		v.working, v.announce = reasonProgressing, true
	}
	return v, nil
}

// warningAbout finds what only events tell: a pod that admission refuses, or a volume that does not mount.
func (p *pass) warningAbout(ctx context.Context, o openRun, seen sighting) (cause string, final bool) {
	var about client.Object = seen.job
	if len(seen.pods) > 0 {
		about = &seen.pods[0]
	}
	var events corev1.EventList
	err := o.site.Live.List(ctx, &events, client.InNamespace(o.Namespace), client.MatchingFields{
		"involvedObject.uid": string(about.GetUID()),
	})
	if err != nil {
		p.logRun(ctx).Error(err, "Cannot read events")
	}
	for _, event := range events.Items {
		switch event.Reason {
		case "FailedCreate":
			return "its pod is refused: " + event.Message, true
		case "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox":
			cause = event.Message
		}
	}
	return cause, false
}
