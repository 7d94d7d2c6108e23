package simulate

import (
	"bytes"
	"log/slog"
)

// firstTrouble keeps the first warning or error that the engine logs.
type firstTrouble struct{ line string }

func (t *firstTrouble) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(t, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}}))
}

func (t *firstTrouble) Write(line []byte) (int, error) {
	if t.line == "" {
		t.line = string(bytes.TrimSpace(line))
	}
	return len(line), nil
}
