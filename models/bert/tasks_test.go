package bert_test

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
)

// taskCases is what tools/reference/encoder_cases.py writes.
type taskCases struct {
	Question     string
	Texts, Plain []string
	Models       map[string]taskCase
	Saved        []float32
	Prompted     map[string][][]float32
}

type taskCase struct {
	modeltest.Case
	Vectors  [][]float32
	Scores   []float32
	Labels   [][]bert.Label
	Entities [][]bert.Entity
	Answers  []bert.Answer
	Gradient float64
}

func readTasks(folder string) (c taskCases) {
	check(textfile.ReadJSON(filepath.Join(folder, "tasks.json"), &c))
	return c
}

// withHead writes the model, with the base model's tokenizer. Its class ends in head.
func (c taskCase) withHead(t *testing.T, head string) string {
	folder := c.Folder(t, tenon.F32, `{"architectures":["Some`+head+`"]}`)
	for _, file := range []string{"tokenizer.json", "tokenizer_config.json"} {
		edit(folder, file, string(must(os.ReadFile("testdata/base/"+file))))
	}
	return folder
}

// compare runs the model's tasks, and returns the largest difference of a number from its reference.
func (c taskCases) compare(t *testing.T, model *bert.Model, want taskCase, limit float64) float64 {
	t.Helper()
	var numbers, wanted []float32
	// same compares all but the scores, which it sets aside.
	same := func(got, want bert.Entity) bool {
		numbers, wanted = append(numbers, got.Score), append(wanted, want.Score)
		got.Score = want.Score
		return got == want
	}
	for _, task := range model.Tasks() {
		switch task {
		case "embed":
			numbers, wanted = slices.Concat(must(model.Embed(t.Context(), c.Texts))...), slices.Concat(want.Vectors...)
		case "rerank":
			numbers, wanted = scoresInOrder(t, must(model.Rerank(t.Context(), c.Question, c.Texts))), want.Scores
		case "classify":
			got := must(model.Classify(t.Context(), c.Texts))
			if !slices.EqualFunc(slices.Concat(got...), slices.Concat(want.Labels...), func(a, b bert.Label) bool {
				return same(bert.Entity{Label: a.Label, Score: a.Score}, bert.Entity{Label: b.Label, Score: b.Score})
			}) {
				t.Errorf("got %v, want %v", got, want.Labels)
			}
		case "entities":
			for i, got := range must(model.Entities(t.Context(), c.Texts)) {
				if !slices.EqualFunc(got, want.Entities[i], same) {
					t.Errorf("got %v, want %v", got, want.Entities[i])
				}
			}
		case "answer":
			for i, text := range c.Texts {
				got, want := must(model.Answer(t.Context(), c.Question, text)), want.Answers[i]
				numbers, wanted = append(numbers, got.Score), append(wanted, want.Score)
				if got.Text != want.Text || got.Start != want.Start || got.End != want.End {
					t.Errorf("got %v, want %v", got, want)
				}
			}
		}
	}
	return checkClose(t, [][]float32{numbers}, [][]float32{wanted}, limit)
}

func scoresInOrder(t *testing.T, matches []bert.Match) []float32 {
	if !slices.IsSortedFunc(matches, func(a, b bert.Match) int { return cmp.Compare(b.Score, a.Score) }) {
		t.Errorf("the best is not first: %v", matches)
	}
	scores := make([]float32, len(matches))
	for _, m := range matches {
		scores[m.Index] = m.Score
	}
	return scores
}

// eachHead runs a test on every architecture, with each head that it has.
func eachHead(t *testing.T, c taskCases, test func(t *testing.T, c taskCases, want taskCase, folder string)) {
	for name, want := range c.Models {
		for _, head := range []string{"Model", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"} {
			if head != "ForQuestionAnswering" || want.Answers != nil {
				t.Run(name+"/"+head, func(t *testing.T) { test(t, c, want, want.withHead(t, head)) })
			}
		}
	}
}

func TestArchitecturesAndHeadsMatchPython(t *testing.T) {
	eachHead(t, readTasks("testdata"), func(t *testing.T, c taskCases, want taskCase, folder string) {
		c.compare(t, load(t, folder), want, tolerance)
	})
}

func TestEveryArchitectureCanBeFineTuned(t *testing.T) {
	c := readTasks("testdata")
	for name, want := range c.Models {
		t.Run(name, func(t *testing.T) {
			model := load(t, want.withHead(t, "ForSequenceClassification"))
			in := must(model.TokenizePairs(t.Context(), [][2]string{{c.Plain[0], c.Plain[1]}, {c.Plain[1], c.Plain[1]}}))
			checkClose(t, rows(model.Apply(nil, in, nil).Logits), want.Logits, tolerance)
			_, grads := tenon.Grad(func(w weights) tenon.Tensor {
				return model.Apply(w, in, nil).Logits.Sin().Sum()
			}, model.Weights())
			check(tenon.Eval(t.Context(), grads))
			var squares float64
			for _, grad := range grads {
				for _, value := range must(tenon.Data[float32](grad)) {
					squares += float64(value) * float64(value)
				}
			}
			if got := math.Sqrt(squares); !(math.Abs(got/want.Gradient-1) < 1e-4) {
				t.Errorf("the gradient's length is %v, want %v", got, want.Gradient)
			}
		})
	}
}

// The batches change in every size, so later ones run on traces that leave the sizes free.
func TestEveryArchitectureAtManySizes(t *testing.T) {
	c := readTasks("testdata")
	for _, name := range []string{"roberta", "mpnet", "deberta-v2", "deberta-v3", "modernbert-biased", "nomic"} {
		t.Run(name, func(t *testing.T) {
			want := c.Models[name]
			model := load(t, want.withHead(t, "ForSequenceClassification"))
			for _, others := range [][]string{{"a", "fox"}, {"a b c", "", "b", "the fox"}} {
				must(model.Classify(t.Context(), others))
			}
			c.compare(t, model, want, tolerance)
		})
	}
}

func TestNomicsOwnFields(t *testing.T) {
	c := readTasks("testdata")
	want := c.Models["nomic"]
	want.Config = map[string]any{
		"model_type": "nomic_bert", "auto_map": map[string]string{"AutoModel": "nomic.NomicBertModel"},
		"n_embd": 16, "n_head": 2, "n_layer": 2, "n_inner": 20, "n_positions": 8192, "vocab_size": 120,
		"activation_function": "swiglu", "rotary_emb_base": 1000, "rotary_emb_scale_base": nil,
		"rotary_scaling_factor": 2, "max_trained_positions": 48, "prenorm": false, "qkv_proj_bias": false,
	}
	folder := want.withHead(t, "Model")
	c.compare(t, load(t, folder), want, tolerance)
	if _, err := load(t, folder).Encode(t.Context(), bert.Input{IDs: tenon.Zeros(tenon.I32, 1, 49)}); err == nil {
		t.Error("a text was read beyond the length at which scaling starts")
	}
}

func TestSettingsThatAreNotFollowedAreRefused(t *testing.T) {
	c := readTasks("testdata")
	for _, test := range [][3]string{
		{"nomic", `{"prenorm":true}`, "prenorm"},
		{"nomic", `{"moe_every_n_layers":2}`, "moe_every_n_layers"},
		{"modernbert", `{"rope_scaling":{"rope_type":"yarn"}}`, "yarn"},
		{"mpnet", `{"relative_attention_num_buckets":64}`, "relative_attention_num_buckets"},
		{"deberta-v3", `{"attention_head_size":5}`, "attention_head_size"},
		{"one-label", `{"sentence_transformers":{"activation_fn":"own.Squash"}}`, "own.Squash"},
	} {
		folder := c.Models[test[0]].withHead(t, "ForSequenceClassification")
		edit(folder, "config.json", test[1])
		_, err := bert.Load(t.Context(), folder, bert.Options{})
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), test[2]) {
			t.Errorf("%s: got %v", test[1], err)
		}
	}
}

func TestTheWrongTaskNamesTheRightOne(t *testing.T) {
	c := readTasks("testdata")
	_, embedErr := load(t, c.Models["one-label"].withHead(t, "ForSequenceClassification")).Embed(t.Context(), nil)
	_, rerankErr := load(t, c.Models["bert"].withHead(t, "ForSequenceClassification")).Rerank(t.Context(), "a", nil)
	_, classifyErr := load(t, c.Models["bert"].withHead(t, "ForTokenClassification")).Classify(t.Context(), nil)
	_, entitiesErr := load(t, c.Models["mpnet"].withHead(t, "ForQuestionAnswering")).Entities(t.Context(), nil)
	_, answerErr := load(t, c.Models["bert"].withHead(t, "ForMaskedLM")).Answer(t.Context(), "a", "b")
	for right, err := range map[string]error{
		"rerank": embedErr, "classify": rerankErr, "entities": classifyErr, "answer": entitiesErr, "embed": answerErr,
	} {
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "use tenon "+right) {
			t.Errorf("got %v, want advice to use %s", err, right)
		}
	}
}

func TestACrossEncoderAsItIsSaved(t *testing.T) {
	c := readTasks("testdata")
	folder := c.Models["one-label"].withHead(t, "ForSequenceClassification")
	check(os.CopyFS(folder, os.DirFS("testdata/cross-encoder")))
	got := scoresInOrder(t, must(load(t, folder).Rerank(t.Context(), c.Question, c.Texts)))
	checkClose(t, [][]float32{got}, [][]float32{c.Saved}, tolerance)
}

func TestNamedPromptsThatPoolingLeavesOut(t *testing.T) {
	c, model := readTasks("testdata"), load(t, modelFolder(t, "named-prompts"))
	for name, want := range c.Prompted {
		prompted := must(model.WithPrompt(name))
		checkClose(t, must(prompted.Embed(t.Context(), c.Texts)), want, tolerance)
		checkClose(t, rows(prompted.Apply(nil, must(prompted.Tokenize(t.Context(), c.Texts)), nil).Vectors), want, tolerance)
	}
	if _, err := model.WithPrompt("title"); err == nil || !strings.Contains(err.Error(), `"passage"`) {
		t.Errorf("got %v", err)
	}
}

func TestLongTextsInScoring(t *testing.T) {
	folder := readTasks("testdata").Models["one-label"].withHead(t, "ForSequenceClassification")
	first, second := strings.Repeat("fox ", 36), "the the the the" // the first fills a window beside the query
	_, err := loadWith(t, folder, bert.Refuse).Rerank(t.Context(), "a", []string{first, first + second})
	checkTooLong(t, err, bert.TooLongError{Index: 1, Tokens: 44, MaxTokens: 40})
	_, err = loadWith(t, folder, bert.Refuse).Classify(t.Context(), []string{first + second})
	checkTooLong(t, err, bert.TooLongError{Tokens: 42, MaxTokens: 40})

	matches := must(loadWith(t, folder, bert.Average).Rerank(t.Context(), "a", []string{first, second, first + second}))
	scores := scoresInOrder(t, matches)
	checkClose(t, [][]float32{scores[2:]}, [][]float32{{0.9*scores[0] + 0.1*scores[1]}}, 1e-6)
}

func TestAnswerNeedsAPassageAndRoomForIt(t *testing.T) {
	model := load(t, readTasks("testdata").Models["mpnet"].withHead(t, "ForQuestionAnswering"))
	for want, pair := range map[string][2]string{
		"no words": {"a", " "}, "question has 43 tokens": {strings.Repeat("a ", 40), "b"}, "UTF-8": {"\xe9", "b"},
	} {
		if _, err := model.Answer(t.Context(), pair[0], pair[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestProgressEndsAtTheTotal(t *testing.T) {
	var reports [][2]int
	model := load(t, "testdata/base").WithProgress(func(done, total int) { reports = append(reports, [2]int{done, total}) })
	must(model.Embed(t.Context(), slices.Repeat([]string{"the fox"}, 1000)))
	if len(reports) < 2 || reports[len(reports)-1] != [2]int{4000, 4000} {
		t.Errorf("got %v", reports)
	}
}
