package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/terrajob/terrajob/job"
)

// maxMessage leaves room in a termination message, of which Kubernetes keeps about 3 KiB.
const maxMessage = 1200

// A failure is an error whose reason is known.
type failure struct {
	reason  job.Reason
	message string
}

func (f *failure) Error() string { return f.message }

func fail(reason job.Reason, format string, args ...any) error {
	return &failure{reason, fmt.Sprintf(format, args...)}
}

var (
	errTerminated = fail(job.ReasonTerminated, "its pod was told to stop, as by an eviction or the deletion of its Job")
	errCancelled  = fail(job.ReasonCancelled, "it was cancelled")
)

func reasonOf(err error) job.Reason {
	if known, ok := errors.AsType[*failure](err); ok {
		return known.reason
	}
	if errors.Is(err, job.ErrLimit) {
		return job.ReasonLimitExceeded
	}
	return job.ReasonJobFailed
}

// isKill reports an error after which state may lack what was created.
func isKill(err error) bool {
	return slices.Contains([]job.Reason{job.ReasonEngineKilled, job.ReasonOutOfMemory, job.ReasonStateIncomplete},
		reasonOf(err))
}

// conclude turns the run's error into its outcome.
func (r *run) conclude(ctx context.Context, err error) {
	if err == nil {
		r.log.Notef("Run %s ended: %s.", r.order.Run, r.result.Outcome)
		return
	}
	killed := isKill(err)
	if cause := context.Cause(ctx); cause != nil && killed {
		err = fmt.Errorf("%v, and %w", cause, err) //nolint:errorlint // The kill is the reason.
	} else if cause != nil {
		err = cause
	}
	r.result.Reason, r.result.Message = reasonOf(err), job.OneLine(r.masker.Mask(err.Error()), maxMessage)
	switch {
	case killed && r.result.Began:
		r.result.Outcome = job.Interrupted
	case r.result.Reason == job.ReasonCancelled:
		r.result.Outcome = job.Cancelled
	case r.result.Reason != job.ReasonUnhealthy:
		r.result.Outcome = job.Failed
	}
	r.log.Notef("Run %s ended: %s (%s): %s", r.order.Run, r.result.Outcome, r.result.Reason, r.result.Message)
}

// tellOrFail writes the termination message, which is how a killed pod shows that it had not begun to apply.
func (r *run) tellOrFail() error {
	var message bytes.Buffer
	encoder := json.NewEncoder(&message)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(job.Termination{
		Run: r.order.Run, Stage: r.stage, Outcome: r.result.Outcome, Reason: r.result.Reason, Message: r.result.Message,
	})
	return errors.Join(err, os.WriteFile(r.pod.TerminationMessage, message.Bytes(), 0o600))
}

// tell is tellOrFail where a missing message only makes the dispatcher more careful.
func (r *run) tell() { _ = r.tellOrFail() }
