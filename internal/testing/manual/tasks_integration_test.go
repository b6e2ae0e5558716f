//go:build integration

package manual_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/whisper"
	"github.com/tenon-ml/tenon/tokenizer"
)

type personWithAge struct{ Age int }

func askAge(ctx context.Context, model *lm.Model) (person personWithAge, _ error) {
	schema := []byte(`{"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}`)
	messages := []tokenizer.Message{{Role: "user", Content: "Ada is 36. Give her age as JSON."}}
	var answer []byte
	for text, err := range model.Chat(ctx, messages, lm.GenerateOptions{Schema: schema, MaxTokens: 100}) {
		if err != nil {
			return person, err
		}
		answer = append(answer, text...)
	}
	err := json.Unmarshal(answer, &person) // which fails if the answer was cut short
	return person, err
}

func TestSlowChattingInJSON(t *testing.T) {
	model := must(llama.Load(t.Context(), "HuggingFaceTB/SmolLM2-135M-Instruct", lm.Options{}))
	expect(t, must(askAge(t.Context(), model)).Age, "36")
}

func TestSlowSubtitles(t *testing.T) {
	t.Chdir(t.TempDir())
	ctx, out := t.Context(), new(strings.Builder)
	check(exec.CommandContext(ctx, "espeak-ng", "-s", "140", "-w", "talk.wav", "Good morning, and welcome.").Run())

	model, err := whisper.Load(ctx, "openai/whisper-base", whisper.Options{})
	check(err)
	segments := model.TranscribeFile(ctx, "talk.wav", whisper.TranscribeOptions{Timestamps: true})
	err = whisper.WriteSRT(out, segments) // or WriteVTT, or range over them
	check(err)

	if !regexp.MustCompile(`^1\n00:00:00,000 --> 00:00:0\d,\d+\n.*(?i:morning)`).MatchString(out.String()) {
		t.Errorf("got %q", out)
	}
}
