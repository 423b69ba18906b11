package dispatcher

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/terrajob/terrajob/dispatcher/internal/controller"
)

// readiness checks the default zone. A replica is ready once that has passed: a later outage is for conditions and
// alerts to report, and taking the replica out would only hide its metrics.
type readiness struct {
	reconciler *controller.Reconciler
	passed     atomic.Bool
}

func (r *readiness) NeedLeaderElection() bool { return false }

func (r *readiness) Start(ctx context.Context) error {
	for told := ""; ; {
		pause := controller.CheckInterval
		message, err := r.reconciler.CheckZone(ctx, r.reconciler.Zones.Default)
		if err != nil {
			pause, message = controller.RecheckInterval, err.Error()
		} else {
			r.passed.Store(true)
		}
		if message != told && err != nil {
			log.FromContext(ctx).Error(err, "The default zone is not ready")
		} else if message != told {
			log.FromContext(ctx).Info(message)
		}
		told = message
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (r *readiness) check(*http.Request) error {
	if !r.passed.Load() {
		return errors.New("the store and the keyring have not passed their checks; the log says why")
	}
	return nil
}
