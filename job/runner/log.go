package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/terrajob/terrajob/job"
)

const (
	logTail = job.MaxLogSize / 4
	// maxLine is the length at which a line is masked and passed on without waiting for its end.
	maxLine = 1 << 20
)

// A cutText keeps the start and the end of text that outgrows job.MaxLogSize.
type cutText struct {
	head, tail []byte
	cut        int64
}

func (c *cutText) add(text string) {
	room := min(job.MaxLogSize-logTail-len(c.head), len(text))
	c.head, c.tail = append(c.head, text[:room]...), append(c.tail, text[room:]...)
	if len(c.tail) > 2*logTail {
		c.trim()
	}
}

func (c *cutText) trim() {
	if extra := len(c.tail) - logTail; extra > 0 {
		c.cut, c.tail = c.cut+int64(extra), append(c.tail[:0], c.tail[extra:]...)
	}
}

func (c *cutText) bytes() []byte {
	c.trim()
	text := bytes.Clone(c.head)
	if c.cut > 0 {
		text = fmt.Appendf(text, "\nterrajob: %d bytes are cut here, at the limit of %d MiB.\n",
			c.cut, job.MaxLogSize>>20)
	}
	return append(text, c.tail...)
}

// A runLog masks what the engine prints, passes it to the pod's log, and keeps it for the bucket.
type runLog struct {
	out    io.Writer
	masker *job.Masker
	// urgent signals a line that names a new resource, which must outlive a kill.
	urgent chan struct{}

	mu      sync.Mutex
	text    cutText
	written int64
}

func newRunLog(out io.Writer, masker *job.Masker) *runLog {
	return &runLog{out: out, masker: masker, urgent: make(chan struct{}, 1)}
}

// Notef logs a line of the Job's own.
func (l *runLog) Notef(format string, args ...any) {
	l.emit(l.masker.Mask("terrajob: " + fmt.Sprintf(format, args...) + "\n"))
}

func (l *runLog) emit(masked string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = io.WriteString(l.out, masked) // An error from a log writer would hang the apply.
	l.text.add(masked)
	l.written += int64(len(masked))
	if strings.Contains(masked, job.CreationComplete) {
		select {
		case l.urgent <- struct{}{}:
		default:
		}
	}
}

func (l *runLog) size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.written
}

func (l *runLog) snapshot(w io.Writer) error {
	l.mu.Lock()
	text := l.text.bytes()
	l.mu.Unlock()
	return job.WriteLog(w, text)
}

// A logStream is one of the engine's two outputs. It holds back a partial line, which may end in part of a secret.
type logStream struct {
	masker  *job.Masker
	emit    func(masked string)
	pending []byte
}

func (l *runLog) stream() *logStream { return &logStream{masker: l.masker, emit: l.emit} }

func (s *logStream) Write(p []byte) (int, error) {
	if end := bytes.LastIndexByte(p, '\n') + 1; end > 0 {
		s.emit(s.masker.Mask(string(append(s.pending, p[:end]...))))
		s.pending = append(s.pending[:0], p[end:]...)
		return len(p), nil
	}
	if s.pending = append(s.pending, p...); len(s.pending) > maxLine+s.masker.Longest() {
		masked := s.masker.Mask(string(s.pending))
		safe := max(len(masked)-s.masker.Longest(), 0)
		s.emit(masked[:safe])
		s.pending = append(s.pending[:0], masked[safe:]...)
	}
	return len(p), nil
}

func (s *logStream) flush() {
	if len(s.pending) > 0 {
		_, _ = s.Write([]byte("\n"))
	}
}

// shipLog uploads the log as it grows, less often as it gets large. The function that it returns waits for the upload
// in flight, which could otherwise overwrite the final log.
func (r *run) shipLog() (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for shipped := int64(0); ; {
			pause := 100*time.Millisecond + time.Second*time.Duration(min(shipped, job.MaxLogSize))/(1<<20)
			select {
			case <-quit:
				return
			case <-time.After(pause):
			}
			select {
			case <-quit:
				return
			case <-r.log.urgent:
			case <-time.After(2 * time.Second):
			}
			size := r.log.size()
			if size != shipped && r.bucket.putWithin(context.Background(), job.OutputLog, time.Nanosecond,
				r.log.snapshot) == nil {
				shipped = size
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}
