package main

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/tenon-ml/tenon/internal/base/subtitle"
	"github.com/tenon-ml/tenon/models/whisper"
)

type segments = iter.Seq2[whisper.Segment, error]

// A transcriptFormat lays out the segments of one file.
type transcriptFormat struct {
	single bool // it has no way to hold a second file
	write  func(w io.Writer, file string, all segments) error
}

var transcriptFormats = map[string]transcriptFormat{
	"text": {write: writePlainSegments},
	"json": {write: writeJSONSegments},
	"srt":  subtitleFormat(whisper.WriteSRT),
	"vtt":  subtitleFormat(whisper.WriteVTT),
}

func subtitleFormat(write func(io.Writer, segments) error) transcriptFormat {
	return transcriptFormat{true, func(w io.Writer, _ string, all segments) error { return write(w, all) }}
}

func writePlainSegments(w io.Writer, _ string, all segments) error {
	begun := false
	for s, err := range all {
		if err != nil {
			if begun {
				fmt.Fprintln(w)
			}
			return err
		}
		text := subtitle.OneLine(s.Text)
		if !begun {
			text = strings.TrimLeft(text, " ")
		}
		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
		begun = true
	}
	_, err := fmt.Fprintln(w)
	return err
}

func writeJSONSegments(w io.Writer, file string, all segments) error {
	seconds := func(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
	for s, err := range all {
		if err != nil {
			return err
		}
		line := struct {
			File     string  `json:"file"`
			Start    float64 `json:"start"`
			End      float64 `json:"end"`
			Language string  `json:"language"`
			Text     string  `json:"text"`
		}{file, seconds(s.Start), seconds(s.End), s.Language, strings.TrimSpace(s.Text)}
		if err := json.NewEncoder(w).Encode(line); err != nil {
			return err
		}
	}
	return nil
}
