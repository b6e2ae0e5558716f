package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenon-ml/tenon/internal/base/subtitle"
	"github.com/tenon-ml/tenon/models/whisper"
)

const (
	defaultMaxUpload = 25 << 20 // OpenAI's limit

	// mostUploads bounds the recordings in memory. None is written to a file.
	mostUploads = 32
	// mostTranscribing is small since one transcription uses every core, and each holds a window's states.
	// With two, a long recording does not keep a short one waiting.
	mostTranscribing = 2
)

// An upload is a request to transcribe.
type upload struct {
	whisper.TranscribeOptions
	model, format string
	file          []byte
}

var transcriptFormats = []string{"json", "text", "verbose_json", "srt", "vtt"}

func (h *Handler) transcribe(x *exchange) error { return h.hear(x, false) }

func (h *Handler) translate(x *exchange) error { return h.hear(x, true) }

func (h *Handler) hear(x *exchange, translate bool) error {
	if !h.uploads.tryTake() {
		return errBusy
	}
	defer h.uploads.release()
	u, err := readUpload(x)
	if err != nil {
		return err
	}
	m, err := h.modelFor("transcribe", u.model)
	if err != nil {
		return err
	}
	if err := h.transcribing.take(x.ctx); err != nil {
		return err
	}
	defer h.transcribing.release()
	var duration time.Duration
	u.Translate, u.Timestamps = translate, u.format != "json" && u.format != "text"
	u.Progress = func(_, total time.Duration) { duration = total }
	var segments []whisper.Segment
	for s, err := range m.Speech.TranscribeReader(x.ctx, bytes.NewReader(u.file), u.TranscribeOptions) {
		if err != nil {
			return err
		}
		segments = append(segments, s)
	}
	return u.answer(x, segments, duration)
}

func readUpload(x *exchange) (*upload, error) {
	kind, parameters, err := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	if err != nil || kind != "multipart/form-data" {
		return nil, errors.New("the body must be multipart/form-data, with the recording as its file")
	}
	body, err := x.readBody(defaultMaxUpload)
	if err != nil {
		return nil, err
	}
	u, form := &upload{format: "json"}, multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	for {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a form that was cut off
			break
		}
		var value []byte
		if err == nil {
			value, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, fmt.Errorf("the form is damaged: %w", err)
		}
		if err := u.set(part.FormName(), value); err != nil {
			return nil, err
		}
	}
	if u.file == nil {
		return nil, badField("file", "is missing")
	}
	return u, nil
}

func (u *upload) set(name string, value []byte) error {
	if name == "file" {
		if u.file != nil {
			return badField(name, "is given twice; send a request for each recording")
		}
		u.file = value
		return nil
	}
	text, followed := string(value), true
	switch name {
	case "model":
		u.model = text
	case "language":
		u.Language = text
	case "response_format":
		u.format = text
		if !slices.Contains(transcriptFormats, text) {
			return badField(name, "must be one of %q, not %.100q", transcriptFormats, text)
		}
	case "temperature":
		temperature, err := strconv.ParseFloat(text, 64)
		followed = err == nil && temperature == 0
	case "timestamp_granularities", "timestamp_granularities[]":
		followed = text == "segment"
	case "stream":
		followed = strings.EqualFold(text, "false")
	case "user":
	default:
		followed = text == ""
	}
	if !followed {
		e := unsupported(name)
		e.message += fmt.Sprintf(" as %.40q", text)
		return e
	}
	return nil
}

func (u *upload) answer(x *exchange, segments []whisper.Segment, duration time.Duration) error {
	var out strings.Builder
	for i, s := range segments {
		switch u.format {
		case "srt":
			out.WriteString(subtitle.SRT(i+1, s.Start, s.End, s.Text))
		case "vtt":
			out.WriteString(subtitle.VTT(s.Start, s.End, s.Text))
		default:
			out.WriteString(s.Text)
		}
	}
	text := strings.TrimSpace(out.String())
	switch u.format {
	case "srt":
		return x.send(http.StatusOK, plainText, []byte(out.String()))
	case "vtt":
		return x.send(http.StatusOK, plainText, []byte(subtitle.VTTHeader+out.String()))
	case "text":
		return x.send(http.StatusOK, plainText, []byte(text+"\n"))
	case "json":
		return x.sendJSON(object{"text": text})
	}
	timed, language, task := []object{}, u.Language, "transcribe"
	if u.Translate {
		task = "translate"
	}
	for i, s := range segments {
		language = s.Language
		timed = append(timed, object{
			"id": i, "start": s.Start.Seconds(), "end": s.End.Seconds(), "text": s.Text, "tokens": s.Tokens,
		})
	}
	return x.sendJSON(object{
		"task": task, "language": language, "duration": duration.Seconds(), "text": text, "segments": timed,
	})
}
