package controller

import (
	"context"
	"sync"
	"time"

	"github.com/terrajob/terrajob/job"
	"github.com/terrajob/terrajob/store"
)

// A ResultWatcher looks for the results of open runs, since the kubelet notices a container's end only on a tick of
// one second. It looks less often as a run gets older, so the wait stays a small part of the run.
type ResultWatcher struct {
	Lifetime context.Context // The looking outlives the reconcile that starts it.
	Wake     func(store.Name)

	mu      sync.Mutex
	watches map[store.Name]resultWatch
}

type resultWatch struct {
	run  string
	stop context.CancelFunc
}

func (w *ResultWatcher) watch(name store.Name, ledger *store.Ledger, run *store.Run) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if old, watched := w.watches[name]; old.run == run.ID {
		return
	} else if watched {
		old.stop()
	}
	if w.watches == nil {
		w.watches = map[store.Name]resultWatch{}
	}
	ctx, stop := context.WithCancel(w.Lifetime)
	w.watches[name] = resultWatch{run.ID, stop}
	go w.poll(ctx, name, ledger, store.RunKey(run.ID, string(job.OutputResult)), run.Started)
}

func (w *ResultWatcher) poll(
	ctx context.Context, name store.Name, ledger *store.Ledger, key string, started time.Time,
) {
	const earliest, shortest, longest = 500 * time.Millisecond, 25 * time.Millisecond, 5 * time.Second
	for {
		age := time.Since(started)
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(earliest-age, age/40, shortest*w.crowding()), longest)):
		}
		if ledger.Holds(ctx, key) {
			w.Wake(name)
			return
		}
	}
}

// crowding stretches the shortest pause. With many runs open, throughput matters more than the fraction of a second
// that looking saves, so together they cost the store less than one does alone.
func (w *ResultWatcher) crowding() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Duration(len(w.watches) * len(w.watches))
}

func (w *ResultWatcher) stop(name store.Name) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if watch, watched := w.watches[name]; watched {
		watch.stop()
		delete(w.watches, name)
	}
}
