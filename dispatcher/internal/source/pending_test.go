package source

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowDownloadHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d downloads
		failure, fetches := errors.New("it broke off"), 0
		fetch := func() (*Tree, error) {
			fetches++
			time.Sleep(time.Minute)
			return nil, failure
		}
		awaitPending := func(want time.Duration) *PendingError {
			start := time.Now()
			_, err := d.await("key", fetch)
			pending, isPending := errors.AsType[*PendingError](err)
			if !isPending || time.Since(start) != want {
				t.Fatalf("got %v after %s, want it pending after %s", err, time.Since(start), want)
			}
			return pending
		}
		_ = awaitPending(downloadPatience)
		<-awaitPending(0).Done
		if _, err := d.await("key", fetch); !errors.Is(err, failure) || fetches != 1 {
			t.Errorf("got %v after %d fetches, want the failure of one", err, fetches)
		}
		time.Sleep(outcomeLife + time.Second)
		<-awaitPending(downloadPatience).Done
	})
}
