// Package runner is the program in a Job's pod. It follows one order, and reaches nothing that the order does not name.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/terrajob/terrajob/job"
)

// A Pod is where a run finds its order and does its work.
type Pod struct {
	UID                                   string
	Order, Work, Home, TerminationMessage string
	Log                                   io.Writer
}

// ThisPod returns the pod that the dispatcher describes in a Job.
func ThisPod() Pod {
	return Pod{
		UID: os.Getenv(job.PodUIDVariable), Order: filepath.Join(job.OrderFolder, job.OrderFile),
		Work: job.WorkFolder, Home: job.HomeFolder, TerminationMessage: "/dev/termination-log", Log: os.Stdout,
	}
}

// A run is one pod's attempt at an order.
type run struct {
	pod    Pod
	order  job.Order
	masker job.Masker
	log    *runLog
	bucket *bucket
	stop   context.CancelCauseFunc
	stage  job.Stage
	result job.Result

	workspace *workspace
	engine    *engine
	state     stateKeeper
	// plannedBy is savedSummary.Engine of the run's plan.
	plannedBy string
	// outputs are those of the newest state that the run has seen.
	outputs map[string]job.StateOutput
}

// Run follows the pod's order and returns the exit code. The end of ctx stands for SIGTERM: the engine is interrupted
// once, and Run still does not return before state is stored.
func Run(ctx context.Context, pod Pod) int {
	r := &run{pod: pod, stage: job.StagePreparing}
	r.log = newRunLog(pod.Log, &r.masker)
	r.tell()
	work, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	r.stop = stop
	defer context.AfterFunc(ctx, func() { stop(errTerminated) })()

	if err := r.begin(work); err != nil {
		r.conclude(work, err)
		r.tell()
		return 1
	}
	stopShipping := r.shipLog()
	r.conclude(work, r.perform(work))
	stopShipping()
	r.deliver(context.WithoutCancel(work))
	r.tell()
	if r.result.Reason != "" {
		return 1
	}
	return r.result.ExitCode
}

// begin reads the order and claims the run.
func (r *run) begin(ctx context.Context) (err error) {
	if r.order, err = readOrder(r.pod.Order); err != nil {
		return err
	}
	r.result = job.Result{Header: job.NewHeader(r.order.Run, job.OutputResult), Seconds: map[string]float64{}}
	if r.bucket, err = newBucket(r.pod.Order, r.order, r.log); err != nil {
		return err
	}
	go r.watchOrder(ctx)
	claim := job.Claim{Header: job.NewHeader(r.order.Run, job.OutputClaim), Pod: r.pod.UID}
	err = r.bucket.putBriefly(ctx, job.OutputClaim, asJSON(claim))
	if errors.Is(err, errTaken) {
		// To exit would fail the Job, and Kubernetes would then end the pod that holds the claim.
		r.log.Notef("Run %s belongs to another pod, or is closed. This pod does nothing, and waits to be deleted.",
			r.order.Run)
		<-ctx.Done()
	}
	return err
}

// watchOrder stops the run when it is cancelled or out of time.
func (r *run) watchOrder(ctx context.Context) {
	timeout, poll := time.After(r.order.Timeout), time.Tick(200*time.Millisecond)
	for {
		select {
		case <-ctx.Done():
			return
		case <-timeout:
			r.stop(fail(job.ReasonTimedOut, "it reached its timeout of %s; raise spec.timeout if it needs longer",
				r.order.Timeout))
		case <-poll:
			if order, err := readOrder(r.pod.Order); err == nil && order.Cancel {
				r.stop(errCancelled)
			}
		}
	}
}

func readOrder(file string) (job.Order, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return job.Order{}, fmt.Errorf("no order: %w; this program runs in Jobs that the dispatcher makes", err)
	}
	return job.ParseOrder(data)
}

func (r *run) perform(ctx context.Context) error {
	if r.order.Cancel {
		return errCancelled
	}
	if err := r.timed("fetch", func() error { return r.prepare(ctx) }); err != nil {
		return err
	}
	if err := r.timed("init", func() error { return r.initialize(ctx) }); err != nil {
		return err
	}
	switch r.order.Kind {
	case job.KindPlan, job.KindAuto:
		return r.planAndMaybeApply(ctx)
	case job.KindApply:
		return r.applyStored(ctx)
	case job.KindCommand:
		return r.session(ctx, r.runCommand)
	case job.KindShell:
		return r.session(ctx, r.hostShell)
	}
	return fmt.Errorf("this Job image does not know orders of kind %q; use a newer image", r.order.Kind)
}

func (r *run) timed(phase string, do func() error) error {
	start := time.Now()
	defer func() { r.result.Seconds[phase] += time.Since(start).Seconds() }()
	return do()
}

// deliver stores the log and the result. A run that changed things tries for as long as it lives.
func (r *run) deliver(ctx context.Context) {
	if err := r.bucket.putBriefly(ctx, job.OutputLog, r.log.snapshot); err != nil {
		r.log.Notef("The log is not stored: %v", err)
	}
	r.result.Outputs = r.bucket.stored()
	put := r.bucket.putBriefly
	if r.result.Began {
		put = r.bucket.put
	}
	if err := put(ctx, job.OutputResult, asJSON(r.result)); err != nil {
		r.conclude(ctx, fail(job.ReasonStoreUnavailable, "its result is not stored: %v", err))
	}
}
