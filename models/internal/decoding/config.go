package decoding

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// Config is generation_config.json.
type Config struct {
	Start pretrained.TokenList `json:"decoder_start_token_id"`
	First pretrained.TokenList `json:"bos_token_id"`
	Stop  pretrained.TokenList `json:"eos_token_id"`

	// The lengths count the prompt, and give way to the numbers of new tokens. 0 means unset.
	MaxLength int `json:"max_length"`
	MinLength int `json:"min_length"`
	MaxNew    int `json:"max_new_tokens"`
	MinNew    int `json:"min_new_tokens"`

	Beams         int     `json:"num_beams"`
	LengthPenalty float64 `json:"length_penalty"`
	EarlyStopping any     `json:"early_stopping"` // a bool, or "never"

	Draws       bool    `json:"do_sample"`
	Temperature float64 `json:"temperature"`
	TopK        int     `json:"top_k"`
	TopP        float64 `json:"top_p"`

	RepetitionPenalty float32              `json:"repetition_penalty"`
	NoRepeat          int                  `json:"no_repeat_ngram_size"`
	NoSourceRepeat    int                  `json:"encoder_no_repeat_ngram_size"`
	BadWords          [][]int32            `json:"bad_words_ids"`
	ForcedFirst       pretrained.TokenList `json:"forced_bos_token_id"`
	ForcedLast        pretrained.TokenList `json:"forced_eos_token_id"`
	Suppressed        []int32              `json:"suppress_tokens"`
	SuppressedFirst   []int32              `json:"begin_suppress_tokens"`
}

// unfollowed gives, for each setting that would change the result, the value at which it does not.
var unfollowed = map[string]any{
	"num_beam_groups": 1.0, "diversity_penalty": 0.0, "penalty_alpha": 0.0, "dola_layers": nil,
	"num_return_sequences": 1.0, "constraints": nil, "force_words_ids": nil, "sequence_bias": nil,
	"typical_p": 1.0, "min_p": 0.0, "top_h": nil, "epsilon_cutoff": 0.0, "eta_cutoff": 0.0,
	"encoder_repetition_penalty": 1.0, "exponential_decay_length_penalty": nil, "guidance_scale": 1.0,
	"renormalize_logits": false, "watermarking_config": nil, "token_healing": false,
	"stop_strings": nil, "max_time": nil, "condition_on_prev_tokens": false,
}

// ReadConfig reads generation_config.json, or config.json if there is none. The same file is also read into more.
func ReadConfig(folder pretrained.Folder, vocabSize int, more any) (Config, error) {
	file := "generation_config.json"
	var text json.RawMessage
	err := folder.JSON(file, &text)
	if errors.Is(err, fs.ErrNotExist) {
		file = "config.json"
		err = folder.JSON(file, &text)
	}
	if err != nil {
		return Config{}, err
	}
	c := Config{Beams: 1, LengthPenalty: 1, Temperature: 1, TopK: 50, TopP: 1, RepetitionPenalty: 1}
	var all map[string]any
	err = cmp.Or(json.Unmarshal(text, &all), json.Unmarshal(text, &c), json.Unmarshal(text, more))
	if len(c.Start) == 0 {
		c.Start = c.First
	}
	if err := cmp.Or(err, refuseUnfollowed(all), c.check(vocabSize)); err != nil {
		return Config{}, fmt.Errorf("%s: %w", file, err)
	}
	return c, nil
}

func refuseUnfollowed(all map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(unfollowed)) {
		if all[name] != nil && all[name] != unfollowed[name] {
			return pretrained.Unsupported("setting", name)
		}
	}
	return nil
}

// MostBeams bounds the cache, and the attention of each beam to the others' keys.
const MostBeams = 64

// CheckBeams reports a number that a caller cannot ask for. 0 means the config's.
func CheckBeams(beams int) error {
	if beams < 0 || beams > MostBeams {
		return fmt.Errorf("the number of beams must be from 1 to %d, not %d: %w", MostBeams, beams, tenon.ErrValue)
	}
	return nil
}

func (c Config) check(vocabSize int) error {
	_, isBool := c.EarlyStopping.(bool)
	switch {
	case len(c.Start) != 1:
		return errors.New("decoder_start_token_id must be one id")
	case min(c.MaxLength, c.MinLength, c.MaxNew, c.MinNew, c.NoRepeat, c.NoSourceRepeat) < 0:
		return errors.New("a length or an n-gram size is negative")
	case c.RepetitionPenalty <= 0:
		return fmt.Errorf("repetition_penalty must be positive, not %v", c.RepetitionPenalty)
	case !isBool && c.EarlyStopping != nil && c.EarlyStopping != "never":
		return errors.New(`early_stopping must be true, false or "never"`)
	case c.Draws && c.Beams > 1:
		return pretrained.Unsupported("setting", "do_sample with num_beams")
	case c.Draws && (c.Temperature <= 0 || c.TopK < 0 || c.TopP <= 0 || c.TopP > 1):
		return errors.New("temperature, top_k or top_p is out of range")
	}
	return cmp.Or(
		pretrained.CheckSizes(MostBeams, map[string]int{"num_beams": c.Beams}),
		CheckTokens("decoder_start_token_id", vocabSize, c.Start...),
		CheckTokens("eos_token_id", vocabSize, c.Stop...),
		CheckTokens("forced_bos_token_id", vocabSize, c.ForcedFirst...),
		CheckTokens("forced_eos_token_id", vocabSize, c.ForcedLast...))
}

// CheckTokens names an id that is outside the vocabulary.
func CheckTokens(what string, vocabSize int, ids ...int32) error {
	for _, id := range ids {
		if id < 0 || int(id) >= vocabSize {
			return fmt.Errorf("%s %d is not in a vocabulary of %d: %w", what, id, vocabSize, tenon.ErrIndex)
		}
	}
	return nil
}
