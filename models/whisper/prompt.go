package whisper

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/tokenizer"
)

// prompts is Whisper's own part of generation_config.json.
type prompts struct {
	Multilingual *bool            `json:"is_multilingual"`
	Languages    map[string]int32 `json:"lang_to_id"` // by tokens such as "<|en|>"; empty if it knows only English
	Tasks        map[string]int32 `json:"task_to_id"`
	NoTimes      int32            `json:"no_timestamps_token_id"` // the times follow it

	Language string      `json:"language"`
	Task     string      `json:"task"`
	Forced   [][2]*int32 `json:"forced_decoder_ids"` // an older way to give those two
	Times    bool        `json:"return_timestamps"`

	LatestStart *int `json:"max_initial_timestamp_index"`

	// A window is taken for noise if the model both expects no speech and is unsure of its text.
	NoSpeech float64 `json:"no_speech_threshold"`
	Unsure   float64 `json:"logprob_threshold"`
}

// multilingualVocab is the size of the smallest vocabulary that is not for English alone.
const multilingualVocab = 51865

func readPrompts(folder pretrained.Folder, c config, t *tokenizer.Tokenizer) (decoding.Config, prompts, error) {
	p := prompts{NoSpeech: 0.6, Unsure: -1} // OpenAI's thresholds
	search, err := decoding.ReadConfig(folder, c.Vocab, &p)
	if err != nil {
		return search, p, err
	}
	if !*cmp.Or(p.Multilingual, new(len(p.Languages) > 0 || c.Vocab >= multilingualVocab)) {
		p.Languages, p.Tasks, p.Language, p.Task = nil, nil, "", ""
	} else if len(p.Languages) == 0 || len(p.Tasks) == 0 {
		p.Languages, p.Tasks = findTokens(t)
	}
	if p.NoTimes == 0 {
		p.NoTimes, _ = t.ID("<|notimestamps|>")
	}
	p.readForced()
	return search, p, p.check(search, c.Vocab)
}

// findTokens serves the configs that are older than lang_to_id.
func findTokens(t *tokenizer.Tokenizer) (languages, tasks map[string]int32) {
	languages, tasks = map[string]int32{}, map[string]int32{}
	for _, code := range languageCodes {
		if id, ok := t.ID("<|" + code + "|>"); ok {
			languages["<|"+code+"|>"] = id
		}
	}
	for _, task := range []string{"transcribe", "translate"} {
		if id, ok := t.ID("<|" + task + "|>"); ok {
			tasks[task] = id
		}
	}
	return languages, tasks
}

func (p *prompts) readForced() {
	if p.Language != "" || p.Task != "" {
		return
	}
	for _, forced := range p.Forced {
		if id := forced[1]; id != nil {
			p.Language, p.Task = cmp.Or(p.Language, keyOf(p.Languages, *id)), cmp.Or(p.Task, keyOf(p.Tasks, *id))
		}
	}
}

func keyOf(tokens map[string]int32, id int32) string {
	for key := range tokens {
		if tokens[key] == id {
			return key
		}
	}
	return ""
}

func (p *prompts) check(search decoding.Config, vocabSize int) error {
	switch {
	case search.Draws:
		return pretrained.Unsupported("setting", "do_sample")
	case len(search.Stop) != 1 || search.Stop[0] >= p.NoTimes || int(p.NoTimes) >= vocabSize-1:
		return errors.New("the model needs one eos_token_id, then a no_timestamps_token_id, and then tokens for times")
	case p.LatestStart != nil && *p.LatestStart < 0:
		return errors.New("max_initial_timestamp_index is negative")
	}
	return cmp.Or(
		decoding.CheckTokens("lang_to_id", vocabSize, slices.Collect(maps.Values(p.Languages))...),
		decoding.CheckTokens("task_to_id", vocabSize, slices.Collect(maps.Values(p.Tasks))...))
}

// noSpeech is the token that follows the start of a window in which nobody speaks.
func (p *prompts) noSpeech() int32 { return p.NoTimes - 1 }

func (p *prompts) firstTime() int32 { return p.NoTimes + 1 }

// language returns the code of the language that is asked for, or "" if it is to be detected.
func (p *prompts) language(asked string) (string, error) {
	asked = cmp.Or(asked, p.Language)
	code := strings.ToLower(strings.Trim(asked, "<|>"))
	code = cmp.Or(languageCodes[code], code)
	_, known := p.Languages["<|"+code+"|>"]
	switch {
	case len(p.Languages) == 0 && (code == "" || code == "en"):
		return "en", nil
	case len(p.Languages) == 0:
		return "", fmt.Errorf("the model knows only English, not %.40q: %w", asked, tenon.ErrValue)
	case asked != "" && !known:
		return "", fmt.Errorf("the model does not know the language %.40q; give a code such as en or fr: %w",
			asked, tenon.ErrValue)
	}
	return code, nil
}

// detect returns the likeliest language, given the logits that follow the start token.
func (p *prompts) detect(logits []float32) string {
	token := slices.MaxFunc(slices.Sorted(maps.Keys(p.Languages)), func(a, b string) int {
		return cmp.Compare(logits[p.Languages[a]], logits[p.Languages[b]])
	})
	return strings.Trim(token, "<|>")
}

// task returns the token for what is asked, or none if the model has no tasks.
func (p *prompts) task(translate bool) ([]int32, error) {
	task := cmp.Or(p.Task, "transcribe")
	if translate {
		task = "translate"
	}
	if id, ok := p.Tasks[task]; ok {
		return []int32{id}, nil
	}
	if len(p.Languages) == 0 && !translate {
		return nil, nil
	}
	return nil, fmt.Errorf("the model cannot %.40s: %w", task, tenon.ErrValue)
}
