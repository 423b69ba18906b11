// Package queue decides which objects may have a Job now.
package queue

import (
	"cmp"
	"sync"
	"time"

	"github.com/terrajob/terrajob/store"
)

// A Queue caps the open runs, in all and per namespace. People's changes go before drift checks; among equals the
// namespace with the fewest runs goes first, then the one that has waited longest for a turn.
type Queue struct {
	total, perNamespace int
	wake                func(store.Name)

	mu      sync.Mutex
	holders map[store.Name]time.Duration // with how long each waited
	waiting map[store.Name]waiter
	running map[string]int
	served  map[string]uint64
	turns   uint64
}

type waiter struct {
	urgent bool
	since  time.Time
	turn   uint64
}

// New returns a queue that calls wake, which must not block, for each waiting object that is given a slot. A cap of
// zero is none.
func New(total, perNamespace int, wake func(store.Name)) *Queue {
	return &Queue{
		total:        total,
		perNamespace: perNamespace,
		wake:         wake,
		holders:      map[store.Name]time.Duration{},
		waiting:      map[store.Name]waiter{},
		running:      map[string]int{},
		served:       map[string]uint64{},
	}
}

// Ask reports whether the object holds a slot, and how long it waited for it. If it does not, it is in line.
func (q *Queue) Ask(name store.Name, urgent bool) (admitted bool, waited time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, holds := q.holders[name]; !holds {
		w, inLine := q.waiting[name]
		if !inLine {
			q.turns++
			w = waiter{since: time.Now(), turn: q.turns}
		}
		w.urgent = urgent
		q.waiting[name] = w
		q.admit(name)
	}
	waited, admitted = q.holders[name]
	return admitted, waited
}

// Hold counts a run that exists already, even past the caps.
func (q *Queue) Hold(name store.Name) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, holds := q.holders[name]; !holds {
		q.grant(name, 0)
	}
}

// Leave gives up the object's slot or its place in line.
func (q *Queue) Leave(name store.Name) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.waiting, name)
	if _, holds := q.holders[name]; !holds {
		return
	}
	delete(q.holders, name)
	if q.running[name.Namespace]--; q.running[name.Namespace] == 0 {
		delete(q.running, name.Namespace)
	}
	q.admit(store.Name{})
	if len(q.waiting) == 0 {
		clear(q.served)
	}
}

// Size returns the number of slots that are held, and of objects in line.
func (q *Queue) Size() (active, queued int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.holders), len(q.waiting)
}

// admit fills the free slots. The object that is asking needs no waking.
func (q *Queue) admit(asking store.Name) {
	for q.total == 0 || len(q.holders) < q.total {
		var best store.Name
		for name := range q.waiting {
			if (q.perNamespace == 0 || q.running[name.Namespace] < q.perNamespace) &&
				(best == store.Name{} || q.before(name, best)) {
				best = name
			}
		}
		if best == (store.Name{}) {
			return
		}
		q.grant(best, time.Since(q.waiting[best].since))
		if best != asking {
			q.wake(best)
		}
	}
}

func (q *Queue) before(a, b store.Name) bool {
	first, second := q.waiting[a], q.waiting[b]
	if first.urgent != second.urgent {
		return first.urgent
	}
	return cmp.Or(
		cmp.Compare(q.running[a.Namespace], q.running[b.Namespace]),
		cmp.Compare(q.served[a.Namespace], q.served[b.Namespace]),
		cmp.Compare(first.turn, second.turn),
	) < 0
}

func (q *Queue) grant(name store.Name, waited time.Duration) {
	delete(q.waiting, name)
	q.turns++
	q.holders[name], q.served[name.Namespace] = waited, q.turns
	q.running[name.Namespace]++
}
