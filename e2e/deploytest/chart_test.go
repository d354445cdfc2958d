//go:build programs

package deploytest

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/auditsift/auditsift/e2e/chart"
)

func TestEachModeIsWholeAndConfined(t *testing.T) {
	wanted := map[string]struct{ pods, services, budgets string }{
		"all-in-one":   {"serve shipper", "serve", ""},
		"scaled":       {"detect ingest notify", "ingest notify", "detect ingest notify"},
		"shipper-only": {"shipper", "", ""},
	}
	for _, mode := range chart.Modes {
		t.Run(mode, func(t *testing.T) {
			run(t, "helm", "lint", "--strict", helm.Chart(), "--values", helm.Example(mode))
			objects := render(t, mode)
			pods := objects.pods()
			var served, budgeted []string
			for component, pod := range pods {
				checkConfined(t, component, pod)
				for _, service := range all[*corev1.Service](objects) {
					if labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
						served = append(served, component)
						for _, port := range service.Spec.Ports {
							portNamed(t, pod.Spec.Containers[0], port.TargetPort.StrVal)
						}
					}
				}
				for _, budget := range all[*policyv1.PodDisruptionBudget](objects) {
					if labels.SelectorFromSet(budget.Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels)) {
						budgeted = append(budgeted, component)
					}
				}
			}
			list := func(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " ") }
			got := struct{ pods, services, budgets string }{list(slices.Collect(maps.Keys(pods))), list(served), list(budgeted)}
			if got != wanted[mode] {
				t.Errorf("got %+v, want %+v", got, wanted[mode])
			}
		})
	}
}

func checkConfined(t *testing.T, component string, pod corev1.PodTemplateSpec) {
	t.Helper()
	container := pod.Spec.Containers[0]
	security := container.SecurityContext
	hasSinkTokens := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == "sinks" })
	for promise, kept := range map[string]bool{
		"is root only as the shipper":         *pod.Spec.SecurityContext.RunAsNonRoot == (component != "shipper"),
		"has a read-only file system":         *security.ReadOnlyRootFilesystem,
		"has no capabilities":                 slices.Contains(security.Capabilities.Drop, "ALL") && !*security.AllowPrivilegeEscalation,
		"has no token for the Kubernetes API": !*pod.Spec.AutomountServiceAccountToken,
		"has requests and a memory limit":     !container.Resources.Requests.Cpu().IsZero() && !container.Resources.Limits.Memory().IsZero(),
		"asks for credentials":                !slices.Contains(container.Args, "--allow-unauthenticated"),
		"has sinks' tokens only to use them":  !hasSinkTokens || component == "notify" || component == "serve",
		"keeps its state on a lasting volume": stateLasts(t, pod),
	} {
		if !kept {
			t.Errorf("it is untrue that %s %s", component, promise)
		}
	}
}

func stateLasts(t *testing.T, pod corev1.PodTemplateSpec) bool {
	t.Helper()
	container := pod.Spec.Containers[0]
	for _, arg := range container.Args {
		flag, folder, _ := strings.Cut(arg, "=")
		if flag == "--offsets" {
			folder = path.Dir(folder)
		} else if flag != "--data-dir" {
			continue
		}
		return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return mount.MountPath == folder && !mount.ReadOnly && volume(t, pod, mount.Name).EmptyDir == nil
		})
	}
	return container.Args[0] != "serve" && container.Args[0] != "ship"
}

func expectArg(t *testing.T, objects release, component, arg string) {
	t.Helper()
	if args := objects.pods()[component].Spec.Containers[0].Args; !slices.Contains(args, arg) {
		t.Errorf("%s lacks %s in %q", component, arg, args)
	}
}

func TestShipperFindsTheBrokerOfItsRelease(t *testing.T) {
	objects := render(t, "all-in-one")
	service := all[*corev1.Service](objects)[0]
	expectArg(t, objects, "shipper", "--nats=tls://"+service.Name+"."+service.Namespace+".svc:4222")
	expectArg(t, objects, "serve", "--nats-listen=:4222")

	objects = render(t, "scaled", "--set=nats.url=nats://broker:4222,shipper.enabled=true,shipper.cluster=home")
	expectArg(t, objects, "shipper", "--nats=nats://broker:4222")
}

func TestShipperOfPodLogsRunsOnEveryNode(t *testing.T) {
	objects := render(t, "pod-logs")
	expectArg(t, objects, "shipper", "/node/var/log/pods/*/*/*.log")
	pod := objects.pods()["shipper"]
	checkConfined(t, "shipper", pod)
	if len(pod.Spec.NodeSelector) > 0 || len(pod.Spec.Tolerations) != 1 || pod.Spec.Tolerations[0].Key != "" {
		t.Errorf("it keeps to the nodes %v, and tolerates %v", pod.Spec.NodeSelector, pod.Spec.Tolerations)
	}
}

func TestOnlyAChangedConfigReplacesPods(t *testing.T) {
	annotations := func(flags ...string) map[string]string {
		return render(t, "scaled", append(flags, withExampleRules)...).pods()["detect"].Annotations
	}
	before := annotations()
	if maps.Equal(before, annotations("--set=config.notify.hold=true")) {
		t.Error("the pods stay through a change of the config")
	}
	if !maps.Equal(before, annotations(`--set=rules.more\.yaml=rules: []`)) {
		t.Error("the pods are replaced for a change of the rules")
	}
}

func TestOptionalValuesReachThePod(t *testing.T) {
	pod := render(t, "all-in-one", "--set=pod.runAsUser=null,pod.runAsGroup=null,pod.fsGroup=null",
		"--set=image.tag=v9,image.pullSecrets={pull},pod.priorityClassName=high,pod.nodeSelector.disk=fast,pod.annotations.team=api",
		"--set=serve.storage.className=fast,service.type=LoadBalancer,service.annotations.team=api").pods()["serve"]
	security := pod.Spec.SecurityContext
	if security.RunAsUser != nil || security.RunAsGroup != nil || security.FSGroup != nil || !*security.RunAsNonRoot {
		t.Errorf("null ids should be left to the cluster, and root refused: %v", security)
	}
	got := []string{pod.Spec.Containers[0].Image, pod.Spec.ImagePullSecrets[0].Name, pod.Spec.PriorityClassName, pod.Spec.NodeSelector["disk"], pod.Annotations["team"]}
	if want := []string{"auditsift:v9", "pull", "high", "fast", "api"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChartRefuses(t *testing.T) {
	allInOne, scaled := "--values="+helm.Example("all-in-one"), "--values="+helm.Example("scaled")
	for name, test := range map[string]struct {
		flags []string
		says  string
	}{
		"the defaults, which have no credential": {nil, "auth.allowUnauthenticated=true"},
		"the scaled mode with no credential":     {[]string{scaled, "--set-json=auth.credentials=[]"}, "auth.allowUnauthenticated=true"},
		"credentials with no tokens":             {[]string{scaled, "--set=auth.secret="}, "needs auth.secret"},
		"the scaled mode with no broker":         {[]string{scaled, "--set=nats.url="}, "needs nats.url"},
		"keys with no Secret":                    {[]string{scaled, "--set=nats.secret="}, "go together"},
		"a lone shipper with no broker":          {[]string{"--set=mode=shipper-only,shipper.cluster=a"}, "needs shipper.nats.url"},
		"a shipper with no cluster":              {[]string{allInOne, "--set=shipper.cluster="}, "needs shipper.cluster"},
		"a shipper with no token":                {[]string{scaled, "--set=mode=all-in-one,shipper.enabled=true,shipper.cluster=a"}, "would refuse the shipper"},
		"a misspelt value":                       {[]string{scaled, "--set=detect.replicaCount=3"}, "replicaCount"},
		"an unknown mode":                        {[]string{scaled, "--set=mode=large"}, "shipper-only"},
		"credentials in the config":              {[]string{scaled, "--set-json=config.auth={}"}, "auth"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := helm.Render(t.Context(), releaseName, namespace, test.flags...); err == nil || !strings.Contains(err.Error(), test.says) {
				t.Errorf("got %v, want an error with %q", err, test.says)
			}
		})
	}
}
