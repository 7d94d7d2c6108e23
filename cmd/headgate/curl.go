package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/policy"
)

// curlFlags describes a request in curl's terms, and adds what Envoy would know of it.
type curlFlags struct {
	method, clientIP, principal string
	headers, cookies            []string

	policies, extensions      []string
	gateway, route, grpcRoute string
	metadata                  string
}

func (f *curlFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.method, "request", "X", http.MethodGet, "the request's `METHOD`")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a header, as `'NAME: VALUE'`")
	flags.StringArrayVarP(&f.cookies, "cookie", "b", nil, "cookies, as `'NAME=VALUE; NAME=VALUE'`")
	flags.StringVar(&f.clientIP, "client-ip", "192.0.2.1", "the `ADDRESS` that connects to Envoy")
	flags.StringVar(&f.principal, "principal", "", "the `IDENTITY` in the client's certificate")
	flags.StringSliceVar(&f.policies, "policy", nil, "a policy that the route names, as `NAMESPACE/NAME`")
	flags.StringVar(&f.route, "route", "", "the request's HTTPRoute, as `NAMESPACE/NAME[/RULE]`")
	flags.StringVar(&f.grpcRoute, "grpc-route", "", "the request's GRPCRoute, as `NAMESPACE/NAME[/RULE]`")
	flags.StringVar(&f.gateway, "gateway", "", "the request's Gateway, as `NAMESPACE/NAME[/LISTENER]`")
	flags.StringArrayVar(&f.extensions, "extension", nil, "another of the route's context extensions, as `NAME=VALUE`")
	flags.StringVar(&f.metadata, "metadata", "", "Envoy's filter metadata, as a `JSON` object")
	cmd.MarkFlagsMutuallyExclusive("route", "grpc-route")
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	completeFlag(cmd, "request", cobra.FixedCompletions(methods, cobra.ShellCompDirectiveNoFileComp))
}

func (f *curlFlags) describesRoute() bool {
	return len(f.policies) > 0 || f.gateway != "" || f.route != "" || f.grpcRoute != ""
}

// urlParts leaves the path as it was typed. net/url would refuse or respell the odd ones, which are those worth explaining.
var urlParts = regexp.MustCompile(`^(?:([a-zA-Z][a-zA-Z0-9+.-]*)://)?(?:[^/?#]*@)?([^/?#]*)/?([^#]*)`)

func (f *curlFlags) request(url string) (r admin.Request, err error) {
	parts := urlParts.FindStringSubmatch(url)
	scheme := strings.ToLower(cmp.Or(parts[1], "http"))
	r = admin.Request{Method: f.method, Host: cmp.Or(parts[2], "localhost"), Path: "/" + parts[3], Peer: f.clientIP, Principal: f.principal}
	if _, err := netip.ParseAddr(f.clientIP); err != nil {
		return r, fmt.Errorf("--client-ip is %q, and must be an IP address", f.clientIP)
	}
	if url == "" || scheme != "http" && scheme != "https" || !httpguts.ValidHostHeader(r.Host) {
		return r, errors.New("the URL must be like https://shop.example/orders?page=2, or a path that begins with /")
	}
	if f.metadata != "" && json.Unmarshal([]byte(f.metadata), &r.Metadata) != nil {
		return r, errors.New(`--metadata must be a JSON object, such as '{"my.filter": {"plan": "gold"}}'`)
	}
	if err := f.addHeaders(&r, scheme); err != nil {
		return r, err
	}
	return r, f.addRoute(&r)
}

// addHeaders reads -H as curl does: "Name:" sends nothing, and "Name;" an empty value.
func (f *curlFlags) addHeaders(r *admin.Request, scheme string) error {
	add := func(name, value string) { r.Headers = append(r.Headers, policy.Field{Name: name, Value: value}) }
	for _, line := range f.headers {
		name, value, hasColon := strings.Cut(line, ":")
		isEmpty := false
		if value = strings.Trim(value, " \t"); !hasColon {
			name, isEmpty = strings.CutSuffix(line, ";")
		}
		switch {
		case !hasColon && !isEmpty || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return errors.New("-H must be one line, as 'NAME: VALUE'")
		case value == "" && !isEmpty:
		case strings.EqualFold(name, "host"):
			r.Host = value
		default:
			add(name, value)
		}
	}
	if len(f.cookies) > 0 {
		add("cookie", strings.Join(f.cookies, "; "))
	}
	add(":authority", r.Host)
	add(":method", r.Method)
	add(":path", r.Path)
	add(":scheme", scheme)
	return nil
}

func (f *curlFlags) addRoute(r *admin.Request) (err error) {
	r.Context = map[string]string{}
	for _, extension := range f.extensions {
		name, value, ok := strings.Cut(extension, "=")
		if !ok || name == "policy" || name == "gateway" {
			return errors.New("--extension must be NAME=VALUE; for policy and gateway, use --policy and --gateway")
		}
		r.Context[name] = value
	}
	if len(f.policies) > 0 {
		r.Context["policy"] = strings.Join(f.policies, ",")
	}
	if f.gateway != "" {
		r.Context["gateway"] = f.gateway
		_, err = parseTarget(v1alpha1.KindGateway, f.gateway)
	}
	switch {
	case err != nil:
	case f.route != "":
		r.Route, err = parseTarget(v1alpha1.KindHTTPRoute, f.route)
	case f.grpcRoute != "":
		r.Route, err = parseTarget(v1alpha1.KindGRPCRoute, f.grpcRoute)
	}
	return err
}

func parseTarget(kind, text string) (policy.Target, error) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return policy.Target{}, fmt.Errorf("the %s is %q, and must be NAMESPACE/NAME or NAMESPACE/NAME/SECTION", kind, text)
	}
	parts = append(parts, "")
	return policy.Target{Kind: kind, Namespace: parts[0], Name: parts[1], Section: parts[2]}, nil
}
