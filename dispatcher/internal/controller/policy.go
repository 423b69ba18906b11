package controller

import (
	"slices"
	"strings"

	"github.com/terrajob/terrajob/dispatcher/api/v1alpha1"
	"github.com/terrajob/terrajob/dispatcher/internal/inputs"
	"github.com/terrajob/terrajob/dispatcher/internal/pod"
	"github.com/terrajob/terrajob/dispatcher/internal/problem"
	"github.com/terrajob/terrajob/dispatcher/internal/zone"
)

// checkPolicy returns why a zone does not allow an object's Jobs, or nil.
func checkPolicy(spec *v1alpha1.TerraformSpec, settings zone.Settings, defaults v1alpha1.PodDefaults) error {
	policy, template := settings.Policy, spec.RunnerPodTemplate.Spec
	switch {
	case strings.Contains(inputs.Canonical(template), `"`+pod.OrderPrefix):
		return problem.Stall(problem.AccessDenied,
			"spec.runnerPodTemplate names something that starts with %s, as only the orders of runs do.",
			pod.OrderPrefix)
	case pod.Image(spec, defaults) == "":
		return problem.Stall(problem.PolicyViolation, "The installation has no image for the engine %s. "+
			"Set spec.runnerPodTemplate.spec.image, or have an administrator set the chart's jobs.terraformImage.",
			spec.Engine)
	case policy.ApprovalByRequestOnly && spec.ApprovePlan != "" && spec.ApprovePlan != v1alpha1.ApproveDisable:
		return problem.Stall(problem.PolicyViolation,
			`The zone %s allows approval by request only. Remove spec.approvePlan, and use "terrajob approve".`,
			settings.Name)
	}
	images := []string{template.Image}
	for _, container := range template.InitContainers {
		images = append(images, container.Image)
	}
	for _, volume := range template.Volumes {
		if volume.Image != nil {
			images = append(images, volume.Image.Reference)
		}
	}
	for _, image := range images {
		if image != defaults.Image && image != defaults.TerraformImage && !allowed(policy.AllowedImages, image) {
			return problem.Stall(problem.PolicyViolation, "The zone %s does not allow the image %q. It allows %s.",
				settings.Name, image, strings.Join(policy.AllowedImages, ", "))
		}
	}
	return checkAccounts(spec, settings)
}

func checkAccounts(spec *v1alpha1.TerraformSpec, settings zone.Settings) error {
	patterns := settings.Policy.AllowedServiceAccounts
	for _, account := range []string{spec.ServiceAccountName, spec.PlanServiceAccountName} {
		if !allowed(patterns, account) {
			return problem.Stall(problem.PolicyViolation,
				"The zone %s does not allow the service account %q. It allows %s.",
				settings.Name, account, strings.Join(patterns, ", "))
		}
	}
	// Such a volume would hand the pod the token of the default account, which the list may not name.
	volumes := inputs.Canonical(spec.RunnerPodTemplate.Spec.Volumes)
	if len(patterns) > 0 && strings.Contains(volumes, `"serviceAccountToken"`) && spec.ServiceAccountName == "" {
		return problem.Stall(problem.PolicyViolation,
			"The zone %s limits service accounts, so a token volume needs spec.serviceAccountName.", settings.Name)
	}
	return nil
}

func allowed(patterns []string, name string) bool {
	return name == "" || len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || (open && strings.HasPrefix(name, prefix))
	})
}
