package dispatcher

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
)

const (
	notifyBacklog  = 256
	notifyAttempts = 3
)

// A fluxEvent is what Flux's notification-controller takes.
type fluxEvent struct {
	InvolvedObject      corev1.ObjectReference `json:"involvedObject"`
	Severity            string                 `json:"severity"`
	Timestamp           metav1.Time            `json:"timestamp"`
	Message             string                 `json:"message"`
	Reason              string                 `json:"reason"`
	Metadata            map[string]string      `json:"metadata,omitempty"`
	ReportingController string                 `json:"reportingController"`
}

// startNotifier returns a function that posts events in the background, so that a slow receiver delays no run.
func startNotifier(ctx context.Context, address string) func(event *corev1.Event, revision string) {
	backlog, logger := make(chan fluxEvent, notifyBacklog), log.FromContext(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case event := <-backlog:
				if err := deliver(ctx, address, event); err != nil {
					logger.Error(err, "Cannot post an event to notification-controller")
				}
			}
		}
	}()
	return func(event *corev1.Event, revision string) {
		posted := fluxEvent{
			InvolvedObject: event.InvolvedObject, Severity: "info", Timestamp: event.LastTimestamp,
			Message: event.Message, Reason: event.Reason, ReportingController: "terrajob",
		}
		if event.Type == corev1.EventTypeWarning {
			posted.Severity = "error"
		}
		if revision != "" {
			posted.Metadata = map[string]string{v1alpha1.GroupVersion.Group + "/revision": revision}
		}
		select {
		case backlog <- posted:
		default:
			logger.Info("Dropped an event: notification-controller is not keeping up")
		}
	}
}

func deliver(ctx context.Context, address string, event fluxEvent) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		status, err := post(ctx, address, body)
		// 429 means that the event is a duplicate.
		if err == nil && (status < http.StatusMultipleChoices || status == http.StatusTooManyRequests) {
			return nil
		}
		if err == nil {
			err = fmt.Errorf("it answered %d", status)
		}
		if attempt == notifyAttempts || (status != 0 && status < http.StatusInternalServerError) {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(attempt) * time.Second):
		}
	}
}

func post(ctx context.Context, address string, body []byte) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
