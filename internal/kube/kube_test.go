package kube

import (
	"net/url"
	"testing"

	"k8s.io/client-go/rest"
)

func TestOnlyAClientOfTheCoreAPIIsAccepted(t *testing.T) {
	core, coreErr := NewClient(rest.Config{Host: "https://kubernetes.invalid"})
	discovery, discoveryErr := rest.NewRESTClient(&url.URL{}, "", rest.ClientContentConfig{}, nil, nil)
	if coreErr != nil || discoveryErr != nil {
		t.Fatal(coreErr, discoveryErr)
	}
	for name, tc := range map[string]struct {
		client   rest.Interface
		accepted bool
	}{
		"none": {nil, true}, "the core API's": {core, true}, "discovery's": {discovery, false}, "a fake clientset's": {(*rest.RESTClient)(nil), false},
	} {
		if err := Check(tc.client); (err == nil) != tc.accepted {
			t.Errorf("%s: %v", name, err)
		}
	}
}
