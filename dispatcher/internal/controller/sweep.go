package controller

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/zone"
	"github.com/terrajob/terrajob/store"
)

const (
	// providerLife is how long a provider stays cached before one run downloads it again.
	providerLife = 30 * 24 * time.Hour
	sweepTick    = time.Second
	sweepRetry   = 5 * time.Minute
)

// A Sweeper goes through every ledger of every zone, those of deleted objects too, to rotate and to prune.
type Sweeper struct {
	*Reconciler
	Interval time.Duration
}

type sweepState struct {
	due        time.Time
	generation uint64
	done       chan error
}

// Start sweeps each zone at start-up, when its keyring changes, and every interval. Zones do not wait for each other.
func (s Sweeper) Start(ctx context.Context) error {
	states := map[string]*sweepState{}
	for tick := time.Tick(min(sweepTick, s.Interval)); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		for _, opened := range s.Zones.Opened() {
			if states[opened.Name] == nil {
				states[opened.Name] = &sweepState{}
			}
			s.sweepIfDue(ctx, opened, states[opened.Name])
		}
	}
}

func (s Sweeper) sweepIfDue(ctx context.Context, opened *zone.Zone, state *sweepState) {
	select {
	case err := <-state.done:
		if state.done = nil; err != nil {
			log.FromContext(ctx).Error(err, "The sweep was not complete", "zone", opened.Name)
			state.due = s.Now().Add(min(sweepRetry, s.Interval))
		}
	default:
	}
	generation := opened.Store.Keyring().Generation()
	if state.done != nil || (generation == state.generation && s.Now().Before(state.due)) {
		return
	}
	done := make(chan error, 1)
	*state = sweepState{s.Now().Add(s.Interval), generation, done}
	go func() { done <- s.sweep(ctx, opened) }()
}

func (s Sweeper) sweep(ctx context.Context, opened *zone.Zone) error {
	names, err := opened.Store.Names(ctx)
	if err != nil {
		return err
	}
	var errs []error
	var total int64
	for i, name := range names {
		size, err := s.sweepLedger(ctx, opened, name)
		if errors.Is(err, store.ErrUnavailable) && len(errs) >= 3 {
			return errors.Join(errs...)
		}
		if i == 0 || names[i-1].Namespace != name.Namespace {
			cached, failed := opened.Store.PruneProviders(ctx, name.Namespace, providerLife, s.Now())
			size, err = size+cached, errors.Join(err, failed)
		}
		total += size
		if err != nil {
			errs = append(errs, err)
		}
	}
	s.Metrics.StoredBytes.WithLabelValues(opened.Name).Set(float64(total))
	return errors.Join(errs...)
}

// sweepLedger returns the bytes that the object has in the store.
func (s Sweeper) sweepLedger(ctx context.Context, opened *zone.Zone, name store.Name) (int64, error) {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("namespace", name.Namespace, "name", name.Name))
	ledger := opened.Store.Ledger(name)
	head, err := ledger.Head(ctx, store.Mark{})
	if err != nil {
		return 0, err
	}
	// The reconciler rotates the ledgers of objects, and checks them against the record that status remembers.
	if err := s.Cache.Get(ctx, client.ObjectKey(name), &v1alpha1.Terraform{}); apierrors.IsNotFound(err) &&
		ledger.NeedsRotation(head) {
		next, err := ledger.Rotate(ctx, head, s.Now())
		if err != nil {
			return 0, err
		}
		if err := ledger.Append(ctx, next); err != nil {
			return 0, err
		}
		logHead(ctx, next)
	}
	return ledger.Prune(ctx, opened.Retention, s.Now())
}
