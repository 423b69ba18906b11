package controller

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/terrajob/terrajob/dispatcher/internal/pod"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/store"
)

const (
	rolePlan = "plan"
	// maxReadablePlan leaves room below the 1 MiB that a ConfigMap or Secret can hold.
	maxReadablePlan = 1000 << 10
)

// publishPlan writes the newest plan for spec.storeReadablePlan.
func (p *pass) publishPlan(ctx context.Context) error {
	kind, id, ref := p.readablePlan()
	name := pod.Shorten(strings.ToLower(strings.ReplaceAll("tfplan-"+p.workspace()+"-"+p.name.Name, "_", "-")), 253)
	for _, other := range []string{"ConfigMap", "Secret"} {
		keep := ""
		if other == kind && ref.Key != "" {
			keep = name
		}
		if err := p.removeOthers(ctx, other, rolePlan, keep); err != nil {
			return err
		}
	}
	if ref.Key == "" {
		return nil
	}
	cached := metadataOf(kind)
	// Without it, it is written.
	_ = p.Cache.Get(ctx, client.ObjectKey{Namespace: p.name.Namespace, Name: name}, cached)
	content := p.ledger.Fingerprint(ref.Fingerprint, id, string(p.object.UID))
	if cached.Annotations[annotationContent] == content {
		return nil
	}
	meta := p.ownMeta(name, rolePlan, nil, map[string]string{"savedPlan": id})
	meta.Annotations[annotationContent] = content
	wanted, stored, err := p.planObject(ctx, kind, meta, ref)
	if store.IsDamage(err) { // The next run makes it anew.
		return nil
	}
	if err != nil {
		return err
	}
	if err := p.getOwn(ctx, kind, name, stored); err != nil {
		return err
	}
	return p.writeOwn(ctx, kind, wanted, stored)
}

func (p *pass) readablePlan() (kind, id string, ref store.Ref) {
	last := cmp.Or(p.current().LastRun, &store.Run{})
	plan := cmp.Or(p.current().Waiting, &store.Plan{ID: last.Plan, Text: last.PlanText, JSON: last.PlanJSON})
	switch p.object.Spec.StoreReadablePlan {
	case "human":
		return "ConfigMap", plan.ID, plan.Text
	case "json":
		return "Secret", plan.ID, plan.JSON
	}
	return "", "", store.Ref{}
}

func (p *pass) planObject(
	ctx context.Context, kind string, meta metav1.ObjectMeta, ref store.Ref,
) (wanted, stored client.Object, err error) {
	var plan []byte
	readStart := func(content io.Reader) (err error) {
		plan, err = io.ReadAll(io.LimitReader(content, maxReadablePlan+1))
		return err
	}
	if err := p.readZipped(ctx, ref, readStart); err != nil {
		return nil, nil, err
	}
	if kind == "ConfigMap" {
		if len(plan) > maxReadablePlan {
			plan = append(plan[:maxReadablePlan], "\n[Cut here. \"terrajob plan\" shows all of it.]\n"...)
		}
		return &corev1.ConfigMap{
			ObjectMeta: meta, Data: map[string]string{"tfplan": string(bytes.ToValidUTF8(plan, nil))},
		}, &corev1.ConfigMap{}, nil
	}
	if meta.Annotations["encoding"] = "identity"; len(plan) > maxReadablePlan {
		meta.Annotations["encoding"] = "gzip"
		if err = p.ledger.Read(ctx, ref, readStart); len(plan) > maxReadablePlan {
			err = problem.Stall(problem.OutputsNotWritten, "Even gzipped, the plan's JSON is over the 1 MiB that a "+
				"Secret holds. Set spec.storeReadablePlan to human or none.")
		}
	}
	return &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"tfplan": plan}}, &corev1.Secret{}, err
}
