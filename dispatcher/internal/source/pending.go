package source

import (
	"sync"
	"time"
)

const (
	// downloadPatience is how long, from its start, a download holds up those who need it.
	downloadPatience = time.Second
	// outcomeLife is how long the outcome of a longer download is kept for those who come back for it.
	outcomeLife = 10 * time.Second
)

// A PendingError says that a download goes on in the background. Ask again when Done is closed.
type PendingError struct {
	Started time.Time
	Done    <-chan struct{}
}

func (*PendingError) Error() string { return "the source is still being fetched" }

// downloads keeps slow sources from taking up the dispatcher's workers.
type downloads struct {
	mu    sync.Mutex
	byKey map[string]*download
}

type download struct {
	started time.Time
	done    chan struct{}
	tree    *Tree
	err     error
}

// await returns what fetch does, or a PendingError. Callers with the same key share one fetch.
func (d *downloads) await(key string, fetch func() (*Tree, error)) (*Tree, error) {
	joined := d.join(key, fetch)
	select {
	case <-joined.done:
	case <-time.After(downloadPatience - time.Since(joined.started)):
	}
	select {
	case <-joined.done:
		return joined.tree, joined.err
	default:
		return nil, &PendingError{joined.started, joined.done}
	}
}

func (d *downloads) join(key string, fetch func() (*Tree, error)) *download {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.byKey[key]; known != nil {
		return known
	}
	if d.byKey == nil {
		d.byKey = map[string]*download{}
	}
	started := &download{started: time.Now(), done: make(chan struct{})}
	d.byKey[key] = started
	go func() {
		defer close(started.done)
		started.tree, started.err = fetch()
		if time.Since(started.started) < downloadPatience {
			d.forget(key)
		} else {
			time.AfterFunc(outcomeLife, func() { d.forget(key) })
		}
	}()
	return started
}

func (d *downloads) forget(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byKey, key)
}
