package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/terrajob/terrajob/job"
)

const (
	webhookTimeout  = time.Minute
	maxWebhookReply = 4 << 20
	healthPause     = 500 * time.Millisecond
)

// checkClient follows no redirect: one passes a health check, and must not carry a plan elsewhere.
var checkClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (r *run) checkHealth(ctx context.Context) error {
	values := map[string]json.RawMessage{}
	for name, output := range r.outputs {
		values[name] = output.Value
	}
	outputs, err := json.Marshal(values)
	if err != nil {
		return err
	}
	for _, check := range r.order.Checks.Health {
		if err := waitHealthy(ctx, check, outputs); err != nil {
			return fail(job.ReasonUnhealthy, "the health check %q did not pass within %s: %v",
				check.Name, check.Timeout, err)
		}
		r.log.Notef("The health check %q passed.", check.Name)
	}
	return nil
}

func waitHealthy(ctx context.Context, check job.HealthCheck, outputs json.RawMessage) error {
	target, err := job.Render(check.URL+check.Address, outputs)
	if err != nil {
		return err
	}
	probe := probeTCP
	if check.URL != "" {
		probe = probeHTTP
	}
	ctx, cancel := context.WithTimeout(ctx, check.Timeout)
	defer cancel()
	var last error
	for {
		err := probe(ctx, target)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil { // The attempt that the deadline cut short says least.
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(healthPause):
		}
	}
}

func probeTCP(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func probeHTTP(ctx context.Context, address string) error {
	_, err := exchange(ctx, http.MethodGet, address, nil, http.StatusBadRequest)
	return err
}

// exchange returns the reply's body when its status is below limit.
func exchange(ctx context.Context, method, address string, body []byte, limit int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := checkClient.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= limit {
		return nil, fmt.Errorf("it answered %d", response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxWebhookReply))
}

func (r *run) askWebhooks(ctx context.Context, plan *tfjson.Plan) error {
	for i, webhook := range r.order.Checks.Webhooks {
		if err := askWebhook(ctx, webhook, r.order.Checks.Object, plan); err != nil {
			return fail(job.ReasonPlanRejected, "webhook %d did not accept the plan: %v", i+1, err)
		}
		r.log.Notef("Webhook %d accepted the plan.", i+1)
	}
	return nil
}

func askWebhook(ctx context.Context, webhook job.Webhook, object json.RawMessage, plan *tfjson.Plan) error {
	payload, err := webhookPayload(webhook, object, plan)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	reply, err := exchange(ctx, http.MethodPost, webhook.URL, payload, http.StatusMultipleChoices)
	if err != nil {
		return err
	}
	verdict, err := job.Render(webhook.Test, reply)
	if verdict = strings.TrimSpace(verdict); err != nil || verdict == "true" || verdict == "yes" {
		return err
	}
	if message, err := job.Render(webhook.Error, reply); err == nil && message != "" {
		return errors.New(message)
	}
	return fmt.Errorf("its testExpression gave %q", verdict)
}

// webhookPayload is the object, with the plan at status.tfplan.
func webhookPayload(webhook job.Webhook, object json.RawMessage, plan *tfjson.Plan) ([]byte, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(object, &fields)
	if err != nil {
		return nil, err
	}
	if !webhook.SendSpec {
		delete(fields, "spec")
	}
	if delete(fields, "status"); webhook.SendPlan {
		if fields["status"], err = json.Marshal(map[string]*tfjson.Plan{"tfplan": plan}); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}
