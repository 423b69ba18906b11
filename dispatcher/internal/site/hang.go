package site

import (
	"net/http"
	"sync"
	"time"
)

// A hangGuard lets only one request at a time wait for a cluster that has stopped answering. The others get the last
// failure at once, so that the cluster's objects do not take up the places of their whole zone.
type hangGuard struct {
	next http.RoundTripper

	mu      sync.Mutex
	failure error
	probing bool
}

func guardAgainstHangs(next http.RoundTripper) http.RoundTripper { return &hangGuard{next: next} }

func (g *hangGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.admit(); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	start := time.Now()
	response, err := g.next.RoundTrip(request)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failure, g.probing = nil, false
	if time.Since(start) >= requestTimeout/2 {
		g.failure = err
	}
	return response, err
}

func (g *hangGuard) admit() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.probing {
		return g.failure
	}
	g.probing = g.failure != nil
	return nil
}
