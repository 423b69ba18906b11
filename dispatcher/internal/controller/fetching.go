package controller

import (
	"time"

	"github.com/terrajob/terrajob/dispatcher/internal/source"
)

// turnPatience is how long an object keeps its slot, or its place in line, while its source is downloaded.
const turnPatience = 30 * time.Second

// awaitDownload leaves Ready as it is only while the ledger is too: a new record's outputs are not published yet.
func (p *pass) awaitDownload(download *source.PendingError) verdict {
	go func() {
		<-download.Done
		p.Wake(p.name)
	}()
	if left := turnPatience - time.Since(download.Started); left > 0 {
		p.keepSlot = true
		p.lookAgainIn(left)
	}
	return working(reasonProgressing, p.head.Mark() == p.seen(), "Fetching the source.")
}

// canDoWithoutSource is true for a deletion that goes the same way whatever a download brings.
func (p *pass) canDoWithoutSource(f facts) bool {
	current := f.current
	switch {
	case !f.deleting || len(p.pending(runActions...)) > 0:
		return false
	case goesAtOnce(f):
		return true
	}
	return current.Deployed != nil && (current.Waiting == nil || !current.Waiting.Deletion) &&
		(current.LastRun == nil || !current.LastRun.Deletion)
}
