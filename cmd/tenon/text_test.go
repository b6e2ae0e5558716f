package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/safetensors"
)

// withHead returns tinyModel as a class of transformers, with random weights for the head.
func withHead(t *testing.T, class string, labels ...string) string {
	folder, config, names := t.TempDir(), map[string]any{}, map[int]string{}
	must(0, os.CopyFS(folder, os.DirFS(tinyModel)))
	must(0, json.Unmarshal(must(os.ReadFile(tinyModel+"/config.json")), &config))
	for i, label := range labels {
		names[i] = label
	}
	config["architectures"], config["id2label"] = []string{class}, names
	must(0, os.WriteFile(filepath.Join(folder, "config.json"), must(json.Marshal(config)), 0o600))
	weights := must(bert.Load(t.Context(), tinyModel, bert.Options{})).Weights()
	for name, rows := range map[string]int{"pooler.dense": 12, "classifier": len(labels), "qa_outputs": 2} {
		weights[name+".weight"] = tenon.Iota(tenon.NewShape(tenon.F32, rows*12), 0).Sin().Reshape(rows, 12)
		weights[name+".bias"] = tenon.Zeros(tenon.F32, rows)
	}
	must(0, safetensors.Save(t.Context(), filepath.Join(folder, "model.safetensors"), weights, safetensors.SaveOptions{}))
	return folder
}

func linesAs[T any](stdout string) (values []T) {
	for line := range strings.Lines(stdout) {
		var value T
		must(0, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

func TestTasksPrintTheirFields(t *testing.T) {
	const text = "è fox"
	for _, test := range []struct{ want, args []string }{
		{[]string{`{"index":0,"score":`}, []string{"rerank", withHead(t, "BertForSequenceClassification", "a"), "q"}},
		{[]string{`[{"label":"a","score":`}, []string{"classify", withHead(t, "BertForSequenceClassification", "a")}},
		{
			[]string{`[{"label":"X","text":"è fox","start":0,"end":6,"score":1}]`},
			[]string{"entities", withHead(t, "BertForTokenClassification", "I-X")},
		},
		{[]string{`{"text":"`, `","start":`, `,"end":`}, []string{"answer", withHead(t, "BertForQuestionAnswering", "a"), "q"}},
	} {
		got := succeed(t, "", append(test.args, text)...)
		if piped := succeed(t, text+"\r\n", test.args...); piped != got || strings.Count(got, "\n") != 1 {
			t.Errorf("%s printed %q for an argument, and %q for a line", test.args[0], got, piped)
		}
		if slices.ContainsFunc(test.want, func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("got %s, want %s", got, test.want)
		}
		status, _, stderr := execute(t, "", "embed", test.args[1])
		if status != exitFailure || !strings.Contains(stderr, "tenon "+test.args[0]) {
			t.Errorf("embed gave status %d and %s, want advice to use %s", status, stderr, test.args[0])
		}
	}
}

func TestRedactPrintsTheTextWithoutItsEntities(t *testing.T) {
	model := withHead(t, "BertForTokenClassification", "B-X") // to which each word is one
	if got := succeed(t, "\ufeffè fox\r\n\r\nthe", "entities", model, "--redact", "X"); got != "[X] [X]\r\n\r\n[X]" {
		t.Errorf("standard input gave %q", got)
	}
	if got := succeed(t, "", "entities", model, "--redact", "X", "fox", "the fox"); got != "[X]\n[X] [X]\n" {
		t.Errorf("arguments gave %q", got)
	}
	status, stdout, stderr := execute(t, "fox", "entities", model, "--redact", "X,PERSON")
	if status != exitFailure || stdout != "" || !strings.Contains(stderr, `no label "PERSON", only ["X"]`) {
		t.Errorf("a wrong label gave status %d, %q and %q", status, stdout, stderr)
	}
}

func TestRerankOrdersLinesAcrossGroups(t *testing.T) {
	const count = groupLines + 2
	model := withHead(t, "BertForSequenceClassification", "a")
	matches := linesAs[bert.Match](succeed(t, strings.Repeat("fox\nthe\n", count/2), "rerank", model, "q"))
	seen := map[int]bool{}
	for i, m := range matches {
		seen[m.Index] = true
		if best := i < count/2; best != (m.Index%2 == matches[0].Index%2) {
			t.Fatalf("line %d is in place %d", m.Index, i)
		}
	}
	if len(seen) != count {
		t.Errorf("got %d indices, want %d", len(seen), count)
	}
}

func TestMeterShowsOnlyLongWork(t *testing.T) {
	var shown strings.Builder
	m := &meter{w: &shown}
	m.startGroup("line", 10, 5)
	m.began = time.Now().Add(time.Hour)
	m.report(1, 4)
	m.began = time.Now().Add(-meterDelay)
	m.report(2, 4)
	if got := shown.String(); got != "\rlines 11 to 15:  50%" {
		t.Errorf("got %q", got)
	}
}
