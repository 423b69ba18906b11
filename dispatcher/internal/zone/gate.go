package zone

import (
	"sync/atomic"
	"time"
)

const (
	maxVisitors     = 8
	visitorPatience = 250 * time.Millisecond
)

// A gate bounds the reconciles in one zone, so that a store that hangs cannot take every worker.
type gate struct {
	places   chan struct{}
	patience time.Duration
	// moved is when a place was last taken.
	moved atomic.Pointer[time.Time]
}

func newGate(places int, patience time.Duration) *gate {
	g := &gate{places: make(chan struct{}, places), patience: patience}
	g.moved.Store(new(time.Now()))
	return g
}

// enter gives up, at once if need be, when every place is taken and none has changed hands for the gate's patience.
func (g *gate) enter() (leave func(), entered bool) {
	select {
	case g.places <- struct{}{}:
	default:
		select {
		case g.places <- struct{}{}:
		case <-time.After(g.patience - time.Since(*g.moved.Load())):
			return nil, false
		}
	}
	g.moved.Store(new(time.Now()))
	return func() { <-g.places }, true
}
