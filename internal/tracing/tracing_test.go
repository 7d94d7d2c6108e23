package tracing

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

// setEnvironment replaces the OTEL_ variables with these, which are separated by spaces.
func setEnvironment(t *testing.T, variables string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestTheEnvironmentDecides(t *testing.T) {
	type outcome struct {
		on, fails bool
		exports   int32
	}
	for variables, want := range map[string]outcome{
		"":                           {},
		"EXPORTER_OTLP_ENDPOINT=URL": {on: true},
		"EXPORTER_OTLP_ENDPOINT=URL TRACES_SAMPLER=always_on":        {on: true, exports: 1},
		"EXPORTER_OTLP_TRACES_ENDPOINT=URL TRACES_SAMPLER=always_on": {on: true, exports: 1},
		"EXPORTER_OTLP_ENDPOINT=URL SDK_DISABLED=TRUE":               {},
		"EXPORTER_OTLP_ENDPOINT=URL TRACES_EXPORTER=none":            {},
		"EXPORTER_OTLP_ENDPOINT=URL EXPORTER_OTLP_PROTOCOL=thrift":   {fails: true},
		"TRACES_EXPORTER=zipkin":                                     {fails: true},
	} {
		t.Run(variables, func(t *testing.T) {
			var exports atomic.Int32
			collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { exports.Add(1) }))
			defer collector.Close()
			setEnvironment(t, strings.ReplaceAll(variables, "URL", collector.URL))
			tracer, stop, err := Start(t.Context(), slog.New(slog.DiscardHandler))
			if tracer != nil {
				_, span := tracer.Start(t.Context(), "with no parent")
				span.End()
				stop()
			}
			if got := (outcome{tracer != nil, err != nil, exports.Load()}); got != want {
				t.Errorf("got %+v and %v, want %+v", got, err, want)
			}
		})
	}
}
