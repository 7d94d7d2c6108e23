package authz

import (
	"context"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"

	"headgate.dev/headgate/internal/policy"
)

// latencySampling is the number of checks for each that is timed. Two clock reads
// and a histogram would otherwise be a tenth of this project's part of a check.
const latencySampling = 16

// Instruments is what measures checks. Each may be nil.
type Instruments struct {
	// Latency is told how long a sample of the checks took, less their time in queues.
	Latency func(time.Duration)
	// Wait is told of every check that has been in a queue.
	Wait   func(policy.Verdict, time.Duration)
	Tracer trace.Tracer
}

// measurement is one check's. Its fields are zero if the check is not timed, or not traced.
type measurement struct {
	began time.Time
	span  trace.Span
}

func (i *Instruments) begin(ctx context.Context) (m measurement) {
	if i.Latency != nil && rand.Uint32N(latencySampling) == 0 {
		m.began = time.Now()
	}
	if i.Tracer != nil {
		_, m.span = i.Tracer.Start(envoysSpan(ctx), "headgate check", trace.WithSpanKind(trace.SpanKindServer))
	}
	return m
}

func (i *Instruments) end(m measurement, c *policy.Check) {
	if !m.began.IsZero() {
		i.Latency(time.Since(m.began) - c.Waited)
	}
	if c.Waited > 0 && i.Wait != nil {
		i.Wait(c.Verdict, c.Waited)
	}
	if m.span != nil && m.span.IsRecording() {
		describe(m.span, c)
		m.span.End()
	}
}

// fail ends the measurement of a check that could not be read.
func (m measurement) fail(err error) {
	if m.span != nil {
		m.span.SetStatus(codes.Error, err.Error())
		m.span.End()
	}
}

// envoysSpan reads the call's own metadata, and not the request's headers, in which a client could ask to be traced.
func envoysSpan(ctx context.Context) context.Context {
	carrier := propagation.MapCarrier{}
	for _, name := range []string{"traceparent", "tracestate"} {
		if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
			carrier[name] = values[0]
		}
	}
	return propagation.TraceContext{}.Extract(ctx, carrier)
}

// describe adds nothing of the request: its values may be secrets, and its strings are used again.
func describe(span trace.Span, c *policy.Check) {
	span.SetAttributes(attribute.String("headgate.verdict", policy.Verdicts[c.Verdict]))
	if c.Waited > 0 {
		span.SetAttributes(attribute.Float64("headgate.queue_wait", c.Waited.Seconds()))
	}
	describeDenial(span, "headgate.", c.Denial)
	describeDenial(span, "headgate.shadow.", c.ShadowDenial)
	if c.Verdict == policy.UnknownPolicy || c.Verdict == policy.StoreFailed {
		span.SetStatus(codes.Error, policy.Verdicts[c.Verdict])
	}
}

func describeDenial(span trace.Span, prefix string, d policy.Denial) {
	if d.Policy != "" {
		span.SetAttributes(attribute.String(prefix+"policy", d.Policy), attribute.String(prefix+"limit", d.Limit),
			attribute.String(prefix+"partition", d.Partition.String()))
	}
}
