package main

import (
	"context"
	"fmt"
	"net"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// rehearseCreate passes flow control and admission, yet can be no other detector's fault.
func rehearseCreate(ctx context.Context, a actor, object *corev1.ConfigMap) error {
	_, err := a.CoreV1().ConfigMaps(faultNamespace).Create(ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func exceedPriorityLevel(ctx context.Context, a actor) (step, error) {
	const (
		burst = 5
		// The requests of one burst can happen not to overlap.
		mostUnthrottledBursts = 4
	)
	unthrottledBursts := 0
	return func(ctx context.Context) error {
		answers := make(chan error, burst)
		for range burst {
			go func() { answers <- rehearseCreate(ctx, a, configMap(a.name)) }()
		}
		unthrottledBursts++
		var unexpected error
		for range burst {
			if err := <-answers; apierrors.IsTooManyRequests(err) {
				unthrottledBursts = 0
			} else if err != nil {
				unexpected = err
			}
		}
		if unexpected == nil && unthrottledBursts > mostUnthrottledBursts {
			return fmt.Errorf("expected TooManyRequests, but %d bursts in a row succeeded", unthrottledBursts)
		}
		return unexpected
	}, confineToOneSeat(ctx, a)
}

// confineToOneSeat gives the account a priority level with no share of the
// server. Such a level runs one request at a time, and rejects the others.
func confineToOneSeat(ctx context.Context, a actor) error {
	flowControl := a.cluster.admin.FlowcontrolV1()
	level := &flowcontrolv1.PriorityLevelConfiguration{
		ObjectMeta: named(a.name),
		Spec: flowcontrolv1.PriorityLevelConfigurationSpec{
			Type: flowcontrolv1.PriorityLevelEnablementLimited,
			Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
				NominalConcurrencyShares: new(int32(0)),
				BorrowingLimitPercent:    new(int32(0)),
				LimitResponse:            flowcontrolv1.LimitResponse{Type: flowcontrolv1.LimitResponseTypeReject},
			},
		},
	}
	if err := create(ctx, flowControl.PriorityLevelConfigurations(), level); err != nil {
		return err
	}
	return create(ctx, flowControl.FlowSchemas(), &flowcontrolv1.FlowSchema{
		ObjectMeta: named(a.name),
		Spec: flowcontrolv1.FlowSchemaSpec{
			PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: level.Name},
			// The stock schema for service accounts has 9000, and the lower number wins.
			MatchingPrecedence: 500,
			Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
				Subjects: []flowcontrolv1.Subject{{
					Kind:           flowcontrolv1.SubjectKindServiceAccount,
					ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: faultNamespace, Name: a.name},
				}},
				ResourceRules: []flowcontrolv1.ResourcePolicyRule{{
					Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}, Namespaces: []string{"*"},
				}},
			}},
		},
	})
}

const (
	closedWebhook = "fail-closed.e2e.example.com"
	openWebhook   = "fail-open.e2e.example.com"
)

func callWebhookFailingClosed(ctx context.Context, a actor) (step, error) {
	guarded, err := guardWithBrokenWebhook(ctx, a, closedWebhook, admissionv1.Fail)
	return func(ctx context.Context) error {
		return expectRefusal(metav1.StatusReasonInternalError, create(ctx, a.CoreV1().ConfigMaps(faultNamespace), guarded))
	}, err
}

func callWebhookFailingOpen(ctx context.Context, a actor) (step, error) {
	guarded, err := guardWithBrokenWebhook(ctx, a, openWebhook, admissionv1.Ignore)
	return func(ctx context.Context) error { return rehearseCreate(ctx, a, guarded) }, err
}

// guardWithBrokenWebhook registers a webhook, and returns the only object that it applies to.
func guardWithBrokenWebhook(ctx context.Context, a actor, name string, onFailure admissionv1.FailurePolicyType) (*corev1.ConfigMap, error) {
	address, err := listenAndHangUp(ctx)
	if err != nil {
		return nil, err
	}
	guarded := configMap(a.name)
	guarded.Labels = map[string]string{"guarded-by": name}
	return guarded, create(ctx, a.cluster.admin.AdmissionregistrationV1().ValidatingWebhookConfigurations(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: named(name),
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:           name,
			ClientConfig:   admissionv1.WebhookClientConfig{URL: new("https://" + address + "/validate")},
			ObjectSelector: &metav1.LabelSelector{MatchLabels: guarded.Labels},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			FailurePolicy:           &onFailure,
			SideEffects:             new(admissionv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(2)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})
}

// listenAndHangUp holds a port until ctx ends. A port that was merely free
// could be taken by another program, which would then get the calls.
func listenAndHangUp(ctx context.Context) (address string, err error) {
	listener, err := net.Listen("tcp", loopbackAddress(0))
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			connection.Close()
		}
	}()
	return listener.Addr().String(), nil
}

const (
	unavailableGroup   = "metrics.e2e.example.com"
	unavailableVersion = "v1"
)

// pollUnavailableAPI registers an API whose Service has no endpoints, for which
// the API server answers 503 without dialling anything.
func pollUnavailableAPI(ctx context.Context, a actor) (step, error) {
	admin := a.cluster.admin
	service := &corev1.Service{ObjectMeta: named("metrics"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}}}
	if err := create(ctx, admin.CoreV1().Services(faultNamespace), service); err != nil {
		return nil, err
	}
	const name = unavailableVersion + "." + unavailableGroup
	apiServices := admin.dynamic.Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
	manifest := fmt.Sprintf(`{
		"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": %q},
		"spec": {
			"group": %q, "version": %q, "groupPriorityMinimum": 100, "versionPriority": 100,
			"service": {"namespace": %q, "name": %q, "port": 443}
		}
	}`, name, unavailableGroup, unavailableVersion, faultNamespace, service.Name)
	if err := createFromJSON(ctx, apiServices, manifest); err != nil {
		return nil, err
	}
	if err := await(ctx, apiServices, name, hasCondition("Available", metav1.ConditionFalse)); err != nil {
		return nil, err
	}
	pause(ctx, propagationTime)
	readings := a.dynamic.Resource(schema.GroupVersionResource{Group: unavailableGroup, Version: unavailableVersion, Resource: "readings"})
	return func(ctx context.Context) error {
		_, err := readings.List(ctx, metav1.ListOptions{})
		return expectRefusal(metav1.StatusReasonServiceUnavailable, err)
	}, nil
}
