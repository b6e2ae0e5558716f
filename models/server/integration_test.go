//go:build integration

package server_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/server"
)

func TestOpenAIsClients(t *testing.T) {
	encoder, vectors := embedder(t)
	listener, heard := speech(t)
	m, recording := decoder(t, "{}"), filepath.Join(t.TempDir(), "chirp.wav")
	must(0, os.WriteFile(recording, heard.wav, 0o600))
	s := serve(t, named{"decoder": m, "embedder": encoder, "speech": listener}, server.Options{APIKey: "secret"})
	args := []string{"http://" + s.address + "/v1", "secret", recording}

	chat, oslo := []any{answered(t, m, "Hello", lm.GenerateOptions{MaxTokens: 8}), "length", 16, 8}, object{"city": "Oslo"}
	want := with(object{}, toJSON(object{
		"chat": chat, "streamed": chat, "schema": oslo,
		"tool": []any{"weather", oslo, "tool_calls"}, "after the tool": "assistant",
		"completion": completed(t, m, "Hello", lm.GenerateOptions{MaxTokens: 16}),
		"transcript": heard.text,
		"models":     []string{"decoder", "embedder", "speech"},
		"no model":   []any{404, "model_not_found", "model"},
		"wrong key":  []any{401, "invalid_api_key", ""},
	}))
	check := func(t *testing.T, printed string) {
		var embedded struct{ Embedding []float64 }
		must(0, json.Unmarshal([]byte(printed), &embedded))
		got := with(object{}, printed)
		delete(got, "embedding")
		if vector := vectors.Vectors["base"][2]; !reflect.DeepEqual(got, want) || !near(embedded.Embedding, vector) {
			t.Errorf(" got %s\nwant %s and %v", printed, toJSON(want), vector)
		}
	}
	t.Run("Python", func(t *testing.T) { check(t, pythontest.Run(t, append([]string{"testdata/client.py"}, args...)...)) })
	t.Run("Go", func(t *testing.T) {
		const quickly = "-gcflags=github.com/openai/...=-N -l -dwarf=false" // the client is large
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"run", quickly, "."}, args...)...)
		cmd.Dir, cmd.Stderr = "testdata/goclient", t.Output()
		printed, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		check(t, string(printed))
	})
}
