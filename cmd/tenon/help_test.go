package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestVersion(t *testing.T) {
	if got := succeed(t, "", "--version"); !regexp.MustCompile(`^tenon version (v\d\S+|\(devel\))\n$`).MatchString(got) {
		t.Errorf("got %q", got)
	}
}

func TestHelp(t *testing.T) {
	if got := succeed(t, "", "help", "embed"); got != succeed(t, "", "embed", "--help") || !strings.Contains(got, "--out F.npy") {
		t.Errorf("got %s", got)
	}
	for _, shell := range []string{"bash", "fish", "powershell", "zsh"} {
		if got := succeed(t, "", "completion", shell); !strings.Contains(got, shell+" completion") {
			t.Errorf("%s: got %.200s", shell, got)
		}
	}
}

// The scripts ask __complete, which lists the words and then a number that says what else to offer.
func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"emb":                                "embed\tTurn texts or images into vectors\n:4\n",
		"info ":                              ":4\n",
		"inspect ":                           ":0\n",
		"embed model ":                       ":4\n",
		"run ":                               "onnx\n:8\n",
		"generate model --quantize ":         "iq4_nl\niq4_xs\nmxfp4\nq2_k\nq3_k\nq4_0\nq4_1\nq4_k\nq5_0\nq5_1\nq5_k\nq6_k\nq8_0\n:4\n",
		"run " + affineModel + " --input ":   "x=\nbias=\n:6\n",
		"run " + affineModel + " --input x=": ":0\n",
	} {
		if _, got, _ := execute(t, "", strings.Split("__complete "+line, " ")...); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
