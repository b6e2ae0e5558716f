package pretrained

import (
	"fmt"
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/lm"
)

// transformersTopK is what transformers draws from when a config does not say.
const transformersTopK = 50

// configuredDefaults reads generation_config.json, whose path is empty if there is none.
// Its error waits for the first use, since the model works without it.
func configuredDefaults(path string) func() (lm.GenerateOptions, error) {
	if path == "" {
		return nil
	}
	c := struct {
		Draws       bool    `json:"do_sample"`
		Temperature float64 `json:"temperature"`
		TopK        *int    `json:"top_k"` // null turns it off
		TopP        float64 `json:"top_p"`
		MinP        float64 `json:"min_p"`
		Repetition  float64 `json:"repetition_penalty"`
		Presence    float64 `json:"presence_penalty"`
		Frequency   float64 `json:"frequency_penalty"`
	}{Temperature: 1, TopK: new(transformersTopK)}
	err := textfile.ReadJSON(path, &c)
	o := lm.GenerateOptions{RepetitionPenalty: c.Repetition, PresencePenalty: c.Presence, FrequencyPenalty: c.Frequency}
	if c.Draws && c.Temperature != 0 {
		o.Temperature, o.TopP, o.MinP = c.Temperature, c.TopP, c.MinP
		if c.TopK != nil {
			o.TopK = max(0, *c.TopK) // vLLM's users write -1 for none
		}
	}
	return checkedDefaults(o, path, err)
}

// GGUFDefaults reads the general.sampling keys of a file's metadata, for [lm.Spec].
func GGUFDefaults(metadata map[string]any) func() (lm.GenerateOptions, error) {
	var err error
	number := func(name string, absent float64) float64 {
		value, ok := metadata["general.sampling."+name]
		if !ok {
			return absent
		}
		// By way of text, a float32's 0.6 stays 0.6.
		x, failure := strconv.ParseFloat(fmt.Sprint(value), 64)
		if failure != nil {
			err = fmt.Errorf("general.sampling.%s is not a number", name)
		}
		return x
	}
	o := lm.GenerateOptions{
		Temperature: number("temp", 0), TopK: max(0, int(number("top_k", 0))),
		TopP: number("top_p", 0), MinP: number("min_p", 0), RepetitionPenalty: number("penalty_repeat", 0),
	}
	if number("temp", 1) <= 0 {
		o = o.Greedy()
	}
	return checkedDefaults(o, "general.sampling", err)
}

func checkedDefaults(o lm.GenerateOptions, source string, err error) func() (lm.GenerateOptions, error) {
	if problem := o.Check(); err == nil && problem != nil {
		err = fmt.Errorf("%s: %w", source, problem)
	}
	if err != nil {
		o = lm.GenerateOptions{}
	}
	return func() (lm.GenerateOptions, error) { return o, err }
}
