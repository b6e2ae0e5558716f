package whisper

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/tokenizer"
)

// A transcription takes a window along one recording, as transformers' sequential long-form generation does.
type transcription struct {
	*Model
	ctx     context.Context
	options TranscribeOptions
	emit    func(Segment) bool

	language string // empty until it is detected
	task     []int32
	peak     float32 // the greatest power that has been seen
	total    time.Duration
}

func (m *Model) newTranscription(
	ctx context.Context, o TranscribeOptions, emit func(Segment) bool,
) (*transcription, error) {
	language, languageErr := m.prompts.language(o.Language)
	task, taskErr := m.prompts.task(o.Translate)
	t := &transcription{Model: m, ctx: ctx, options: o, emit: emit, language: language, task: task}
	t.peak = float32(math.Log10(leastPower))
	return t, cmp.Or(o.Check(), languageErr, taskErr)
}

// twice finds the peak of a long recording before it transcribes it. Each call of read starts at the beginning.
func (t *transcription) twice(read func(pass func(source) error) error) error {
	var short *window
	err := read(func(s source) error {
		w, err := newWindow(s, t.frames)
		if err == nil && w.short() {
			short, t.total = w, durationOf(w.read)
			return nil
		}
		if err != nil {
			return err
		}
		return t.survey(w)
	})
	switch {
	case err != nil:
		return err
	case short != nil:
		return t.slide(short)
	}
	return read(t.transcribe)
}

func (t *transcription) survey(w *window) error {
	for !w.over() {
		s, err := t.analyse(w)
		if err != nil {
			return err
		}
		tenon.Release(s.Powers)
		if err := w.advance(w.size); err != nil {
			return err
		}
	}
	t.total = durationOf(w.read)
	return nil
}

func (t *transcription) analyse(w *window) (spectrum, error) {
	samples := tenon.FromSlice(w.samples[:windowSamples(w.size)])
	defer tenon.Release(samples)
	s, err := t.spectrum.Call(t.ctx, spectrumInput{samples, tenon.Scalar(int32(w.frames())), tenon.Scalar(t.peak)})
	if err == nil {
		t.peak, err = tenon.Item[float32](s.Peak)
	}
	return s, err
}

func (t *transcription) transcribe(s source) error {
	w, err := newWindow(s, t.frames)
	if err != nil {
		return err
	}
	return t.slide(w)
}

func (t *transcription) slide(w *window) error {
	run := t.decoder.Start()
	defer run.Release()
	for !w.over() {
		tokens, err := t.listen(run, w)
		if err != nil {
			return err
		}
		spans, covered := t.prompts.split(tokens, w.frames())
		for _, s := range spans {
			if err := t.report(w, s); err != nil {
				return err
			}
		}
		if err := cmp.Or(t.ctx.Err(), w.advance(covered)); err != nil {
			return err
		}
		if t.options.Progress != nil {
			t.options.Progress(w.time(0), t.total)
		}
	}
	return nil
}

// encode returns the logits that follow the start token.
func (t *transcription) encode(run *decoding.Run, w *window) ([]float32, error) {
	run.Reset(decoding.Memory{}) // so that two windows are never held at once
	s, err := t.analyse(w)
	if err != nil {
		return nil, err
	}
	memory, err := t.encoder.Call(t.ctx, s)
	tenon.Release(s.Powers)
	if err != nil {
		return nil, err
	}
	run.Reset(memory)
	if err := run.Append(t.ctx, t.search.Start...); err != nil {
		return nil, err
	}
	return run.Logits(t.ctx)
}

// listen returns the tokens of a window, or none if nobody speaks in it.
func (t *transcription) listen(run *decoding.Run, w *window) (tokens []int32, err error) {
	if w.silent() {
		return nil, nil
	}
	logits, err := t.encode(run, w)
	if err != nil {
		return nil, err
	}
	p, language := &t.prompts, t.language
	if language == "" {
		language = p.detect(logits)
	}
	s := decoding.Search{Config: t.search}
	s.Beams = cmp.Or(t.options.Beams, s.Beams)
	s.Scored = math.Exp(float64(logits[p.noSpeech()])-decoding.LogSumExp(logits)) > p.NoSpeech
	var prompt []int32
	if len(p.Languages) > 0 {
		prompt = append([]int32{p.Languages["<|"+language+"|>"]}, t.task...)
	}
	if t.options.Timestamps || p.Times || !w.short() {
		s.Rule = t.timeRule
	} else {
		prompt = append(prompt, p.NoTimes)
	}
	s.Limit = min(len(s.Start)+len(prompt)+min(cmp.Or(s.MaxNew, s.MaxLength, t.positions), t.positions), t.positions)
	if err := run.Append(t.ctx, prompt...); err != nil {
		return nil, err
	}
	result, err := run.Search(t.ctx, s, func(id int32) bool {
		tokens = append(tokens, id)
		return true
	})
	if err != nil || s.Scored && result.Score < p.Unsure {
		return nil, err
	}
	t.language = language // not from noise
	return tokens, nil
}

func (t *transcription) report(w *window, s span) error {
	words := slices.DeleteFunc(slices.Clone(s.tokens), func(id int32) bool { return id >= t.search.Stop[0] })
	text, err := t.tokenizer.Decode(words, tokenizer.DecodeOptions{})
	if err != nil || strings.TrimSpace(text) == "" {
		return err
	}
	if !t.emit(Segment{w.time(s.start), w.time(max(s.start, s.end)), text, t.language, s.tokens}) {
		return errStopped
	}
	return nil
}
