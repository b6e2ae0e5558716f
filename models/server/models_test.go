package server_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// The models here are small and random. The encoders' and Whisper's results are those that Python gave.

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func toJSON(value any) string { return string(must(json.Marshal(value))) }

func loadWith(t *testing.T, folder string, files map[string]string) *models.Model {
	for name, text := range files {
		must(0, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return must(models.Load(t.Context(), folder, models.Options{}))
}

const (
	contextLength = 512
	chatTemplate  = `{% if tools %}<tool_call>{"name", "arguments"}</tool_call>` +
		`{% for t in tools %}{{ t.function.name }}{% endfor %}{% endif %}` +
		`{% for m in messages %}<|im_start|>{{ m.role }}:{{ m.content }}` +
		`{% for c in m.tool_calls %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}<|im_end|>{% endfor %}` +
		`<|im_start|><think>{% if not enable_thinking %}</think>{% endif %}`
)

// decoder is a Llama with a token for each character of ASCII, whose id is its code less that of a space.
func decoder(t *testing.T, generationConfig string) *models.Model {
	vocab := map[string]int{"Ġ": 0, "Ċ": 95} // a space and a line break
	for c := '!'; c <= '~'; c++ {
		vocab[string(c)] = int(c - ' ')
	}
	var added []object
	for i, text := range strings.Fields("<|im_start|> <|im_end|> <tool_call> </tool_call> <think> </think>") {
		added = append(added, object{"id": len(vocab) + i, "content": text, "special": i < 2})
	}
	size := len(vocab) + len(added)
	c := modeltest.Read(t, "../llama/testdata")["qwen3"]
	for name, sizes := range c.Tensors {
		if strings.Contains(name, "embed_tokens") || strings.Contains(name, "lm_head") {
			sizes[0] = size
		}
	}
	changes := toJSON(object{"vocab_size": size, "max_position_embeddings": contextLength})
	bytes := object{"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}
	return loadWith(t, c.Folder(t, tenon.F32, changes), map[string]string{
		"generation_config.json": generationConfig,
		"chat_template.jinja":    chatTemplate,
		"tokenizer.json": toJSON(object{
			"added_tokens": added, "pre_tokenizer": bytes, "decoder": bytes,
			"model": object{"type": "BPE", "vocab": vocab, "merges": []string{}},
		}),
	})
}

// completed is what the library itself gives, with no server between.
func completed(t *testing.T, m *models.Model, prompt string, o lm.GenerateOptions) (text string) {
	for piece, err := range m.Language.Complete(t.Context(), prompt, o) {
		text += must(piece, err)
	}
	return text
}

func answered(t *testing.T, m *models.Model, question string, o lm.GenerateOptions) string {
	var answer tokenizer.Message
	messages := []tokenizer.Message{{Role: "user", Content: question}}
	for piece, err := range m.Language.Answer(t.Context(), messages, lm.AnswerOptions{GenerateOptions: o}) {
		must(piece, err).AddTo(&answer)
	}
	return answer.Content
}

const embedderFolder = "../bert/testdata/base"

// embeddings are of texts of which the last is too long.
type embeddings struct {
	Texts   []string
	Tokens  []int
	Vectors map[string][][]float64
}

func embedder(t *testing.T) (m *models.Model, want embeddings) {
	must(0, textfile.ReadJSON("../bert/testdata/cases.json", &want))
	return loadWith(t, embedderFolder, nil), want
}

// rankings are of texts of which the last is too long.
type rankings struct {
	Question string
	Texts    []string
	Scores   []float64
}

func reranker(t *testing.T) (*models.Model, rankings) {
	var cases struct {
		rankings
		Models map[string]struct {
			modeltest.Case
			Scores []float64
		}
	}
	must(0, textfile.ReadJSON("../bert/testdata/tasks.json", &cases))
	c, files := cases.Models["one-label"], map[string]string{}
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		files[name] = must(textfile.ReadText(filepath.Join(embedderFolder, name)))
	}
	cases.Scores = c.Scores
	return loadWith(t, c.Folder(t, tenon.F32, `{"architectures":["BertForSequenceClassification"]}`), files), cases.rankings
}

type segment struct {
	Start, End float64
	Words      []int
	Text       string
}

// A hearing is a recording of several windows.
type hearing struct {
	Samples  int
	Segments []segment
	wav      []byte
	text     string
}

func speech(t *testing.T) (*models.Model, hearing) {
	var cases map[string]struct {
		modeltest.Case
		Search   json.RawMessage
		Hearings []hearing
	}
	must(0, textfile.ReadJSON("../whisper/testdata/cases.json", &cases))
	c, vocab := cases["multilingual"], map[string]int{}
	for id := range 40 {
		vocab[fmt.Sprint("w", id)] = id
	}
	want := c.Hearings[1]
	want.wav = chirp(want.Samples)
	for i, s := range want.Segments {
		for _, id := range s.Words {
			want.Segments[i].Text += fmt.Sprint("w", id)
		}
		want.text += want.Segments[i].Text
	}
	return loadWith(t, c.Folder(t, tenon.F16, "{}"), map[string]string{
		"generation_config.json":   string(c.Search),
		"preprocessor_config.json": "{}",
		"tokenizer.json": toJSON(object{
			"model": object{"type": "BPE", "merges": []string{}, "vocab": vocab}, "decoder": object{"type": "Fuse"},
		}),
	}), want
}

// chirp is a WAV file of the sound that transformers heard.
func chirp(count int) []byte {
	const rate, floats, mono = 16000, 3, 1
	var file []byte
	add := func(values ...any) {
		for _, value := range values {
			file = must(binary.Append(file, binary.LittleEndian, value))
		}
	}
	add([]byte("RIFF"), int32(36+4*count), []byte("WAVEfmt "), int32(16), []int16{floats, mono})
	add([]int32{rate, 4 * rate}, []int16{4, 32}, []byte("data"), int32(4*count))
	for at := range count {
		i := float64(at)
		add(float32((i + 1000) / 200000 * math.Sin(i*i/30000) * math.Sin(i/2500)))
	}
	return file
}
