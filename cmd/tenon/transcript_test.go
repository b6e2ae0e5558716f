package main

import (
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/models/whisper"
)

func TestTranscriptsKeepTextAsText(t *testing.T) {
	segments := func(yield func(whisper.Segment, error) bool) {
		_ = yield(whisper.Segment{End: 1140 * time.Millisecond, Text: " Hello.", Language: "en"}, nil) &&
			yield(whisper.Segment{Start: 61 * time.Second, End: time.Hour, Text: " <i>\n\n--> &\x1b", Language: "en"}, nil)
	}
	for format, want := range map[string]string{
		"text": "Hello. <i>  --> &\ufffd\n",
		"json": `{"file":"a.wav","start":0,"end":1.14,"language":"en","text":"Hello."}` + "\n" +
			`{"file":"a.wav","start":61,"end":3600,"language":"en","text":"\u003ci\u003e\n\n--\u003e \u0026\u001b"}` + "\n",
		"srt": "1\n00:00:00,000 --> 00:00:01,140\nHello.\n\n" +
			"2\n00:01:01,000 --> 01:00:00,000\n<\u2060i>  --\u2060> &\ufffd\n\n",
		"vtt": "WEBVTT\n\n00:00:00.000 --> 00:00:01.140\nHello.\n\n" +
			"00:01:01.000 --> 01:00:00.000\n&lt;i&gt;  --&gt; &amp;\ufffd\n\n",
	} {
		var out strings.Builder
		if err := transcriptFormats[format].write(&out, "a.wav", segments); err != nil || out.String() != want {
			t.Errorf("%s: got %q and %v, want %q", format, out.String(), err, want)
		}
	}
}

func TestTranscribeNamesWrongUsage(t *testing.T) {
	for line, want := range map[string]string{
		"":                      "needs a MODEL",
		"m a --format doc":      "--format takes",
		"m a b --format srt":    "takes one FILE",
		"m a --beams 100":       "number of beams",
		"m testdata/absent.wav": "absent.wav",
	} {
		var out, errs strings.Builder
		status := run(t.Context(), strings.Fields("transcribe "+line), strings.NewReader(""), &out, &errs)
		if status == 0 || !strings.Contains(errs.String(), want) {
			t.Errorf("%s: got status %d and %q, want %s", line, status, errs.String(), want)
		}
	}
}
