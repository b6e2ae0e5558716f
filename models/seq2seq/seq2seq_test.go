package seq2seq_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/seq2seq"
	"github.com/tenon-ml/tenon/tenontest"
)

// A testCase is written by tools/reference/seq2seq_cases.py.
type testCase struct {
	modeltest.Case
	Input    []int32
	Searches []struct {
		Config json.RawMessage
		Tokens []int32
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func collect[T any](items iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

func readCases() (cases map[string]testCase) {
	must(0, textfile.ReadJSON("testdata/cases.json", &cases))
	return cases
}

func (c testCase) load(t *testing.T, changes, search string) (*seq2seq.Model, error) {
	folder := c.Folder(t, tenon.F16, changes)
	must(0, os.WriteFile(filepath.Join(folder, "generation_config.json"), []byte(search), 0o600))
	return seq2seq.Load(t.Context(), folder, seq2seq.Options{})
}

const plainSearch = `{"decoder_start_token_id":0,"max_length":16}`

func TestLogitsMatchTransformers(t *testing.T) {
	for name, c := range readCases() {
		t.Run(name, func(t *testing.T) {
			logits := must(must(c.load(t, "{}", plainSearch)).Logits(t.Context(), c.Input, c.IDs))
			for i, row := range c.Rows {
				want := tenon.Wrap(c.Logits[i]).Named(lm.Vocab)
				tenontest.Within(t, logits.Index(lm.Seq, int(row)), want, tenontest.Tolerance{Abs: 5e-5})
			}
		})
	}
}

func TestSearchesMatchTransformers(t *testing.T) {
	for name, c := range readCases() {
		for _, search := range c.Searches {
			model := must(c.load(t, "{}", string(search.Config)))
			got := must(collect(model.Generate(t.Context(), c.Input, seq2seq.GenerateOptions{})))
			if !slices.Equal(got, search.Tokens) {
				t.Errorf("%s with %s: got %v, want %v", name, search.Config, got, search.Tokens)
			}
		}
	}
}

func TestOptionsReplaceTheConfig(t *testing.T) {
	c := readCases()["flan"]
	model := must(c.load(t, "{}", `{"decoder_start_token_id":0,"do_sample":true,"temperature":9,"max_length":16}`))
	generate := func(beams int, o lm.GenerateOptions) []int32 {
		options := seq2seq.GenerateOptions{GenerateOptions: o, Beams: beams}
		return must(collect(model.Generate(t.Context(), c.Input, options)))
	}
	greedy := c.Searches[0].Tokens[:5]
	var group sync.WaitGroup
	for beams, o := range []lm.GenerateOptions{{MaxTokens: 5, TopK: 1}, {MaxTokens: 5}} {
		group.Go(func() {
			if got := generate(beams, o); !slices.Equal(got, greedy) {
				t.Errorf("%+v: got %v, want %v", o, got, greedy)
			}
		})
	}
	group.Wait()
	drawn := generate(0, lm.GenerateOptions{Seed: 1})
	if !slices.Equal(drawn, generate(0, lm.GenerateOptions{Seed: 1})) ||
		slices.Equal(drawn, generate(0, lm.GenerateOptions{Seed: 2})) {
		t.Errorf("the draws %v do not follow the seed", drawn)
	}
	o := model.Defaults()
	o.Seed = 1
	if o.Temperature != 9 || o.MaxTokens != 15 || !slices.Equal(drawn, generate(o.Beams, o.GenerateOptions)) {
		t.Errorf("the defaults %+v are not the config's", o)
	}
}

func TestGenerateRefusesBadInput(t *testing.T) {
	model := must(readCases()["bart"].load(t, "{}", plainSearch))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx   context.Context
		input []int32
		beams int
		want  error
	}{
		{t.Context(), make([]int32, 200), 0, nil},
		{t.Context(), make([]int32, 201), 0, lm.ErrContextLength},
		{t.Context(), nil, 0, tenon.ErrValue},
		{t.Context(), []int32{24}, 0, tenon.ErrIndex},
		{t.Context(), []int32{3}, 65, tenon.ErrValue},
		{ended, []int32{3}, 2, context.Canceled},
	} {
		_, err := collect(model.Generate(c.ctx, c.input, seq2seq.GenerateOptions{Beams: c.beams}))
		if !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

func TestLoadNamesWhatItRefuses(t *testing.T) {
	cases := readCases()
	for _, c := range []struct{ name, changes, search, want string }{
		{"t5", `{"model_type":"gpt2"}`, "", "use package gpt2"},
		{"t5", `{"feed_forward_proj":"gated-mish"}`, "", `feed_forward_proj "gated-mish"`},
		{"t5", `{"relative_attention_max_distance":4}`, "", "relative_attention_max_distance 4"},
		{"bart", `{"architectures":["BartForQuestionAnswering"]}`, "", `"BartForQuestionAnswering"`},
		{"bart", `{"decoder_attention_heads":5}`, "", "not a multiple"},
		{"bart", "{}", `,"num_beam_groups":2`, `unsupported setting "num_beam_groups"`},
		{"bart", "{}", `,"sequence_bias":[[[1],2]]`, `unsupported setting "sequence_bias"`},
		{"bart", "{}", `,"num_beams":2,"do_sample":true`, "do_sample with num_beams"},
		{"bart", "{}", `,"forced_bos_token_id":24`, "forced_bos_token_id 24 is not in"},
		{"bart", "{}", `,"early_stopping":[]`, "early_stopping must be"},
	} {
		_, err := cases[c.name].load(t, c.changes, `{"decoder_start_token_id":0`+c.search+"}")
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
