package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

func TestTourShowsEachPart(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		var out strings.Builder
		if err := tour(t.Context(), &out, 5, 24, 0, 10); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{
			`\{seq=5,d=24,f32\} becomes \{seq=5,d=24,f32\}, which starts\n\[\[ ?-?\d\.\d{3} `,
			`block\.go:\d+: Dot: axis d has size 512 in \{seq=5,d=512,f32\} but 24 in \{d=24,head=12,chan=2,f32\}`,
			`(?s)\d+ kernels on .*Attention.*block\.go:\d+`,
			`s a call, \S+ GFLOP/s`,
			`step +10: loss 0\.\d+, \d+% right`,
		} {
			if !regexp.MustCompile(want).MatchString(out.String()) {
				t.Errorf("nothing matches %s in\n%s", want, &out)
			}
		}
	})
}

func TestTheSpiralsAreLearnt(t *testing.T) {
	var out strings.Builder
	if err := learnSpirals(t.Context(), &out, 600); err != nil || !regexp.MustCompile(`step +600: .* (9\d|100)% right`).MatchString(out.String()) {
		t.Errorf("%v\n%s", err, &out)
	}
}
