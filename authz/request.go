package authz

import "headgate.dev/headgate/internal/policy"

// Field numbers in a CheckRequest.
const (
	requestAttributes = 1

	attributeSource        = 1
	attributeRequest       = 4
	attributeContext       = 10
	attributeMetadata      = 11
	attributeRouteMetadata = 13

	peerAddress   = 1
	peerPrincipal = 4
	addressSocket = 1
	socketAddress = 2

	requestHTTP    = 2
	httpMethod     = 2
	httpHeaders    = 3
	httpPath       = 4
	httpHost       = 5
	httpHeaderMap  = 13
	headerMapEntry = 1
	headerRawValue = 3
)

// scanRequest fills in r from a CheckRequest, and returns its encoded metadata. Both point into message.
func scanRequest(message scanner, r *policy.Request) (metadata []byte, err error) {
	var source, request, route []byte
	for s := message.inner(requestAttributes); s.next(); {
		switch s.field() {
		case attributeSource:
			source = s.merged(source)
		case attributeRequest:
			request = s.merged(request)
		case attributeContext:
			r.Context = append(r.Context, s.header())
		case attributeMetadata:
			metadata = s.merged(metadata)
		case attributeRouteMetadata:
			route = s.merged(route)
		}
	}
	scanPeer(message.over(source), r)
	scanHTTP(message.over(request).inner(requestHTTP), r)
	if len(route) > 0 {
		r.Route = scanRoute(message.over(route))
	}
	return metadata, message.err()
}

func scanPeer(s scanner, r *policy.Request) {
	var address []byte
	for s.next() {
		switch s.field() {
		case peerAddress:
			address = s.merged(address)
		case peerPrincipal:
			r.Principal = view(s.payload)
		}
	}
	r.Peer = s.over(address).inner(addressSocket).text(socketAddress)
}

func scanHTTP(s scanner, r *policy.Request) {
	for s.next() {
		switch s.field() {
		case httpMethod:
			r.Method = view(s.payload)
		case httpPath:
			r.Path = view(s.payload)
		case httpHost:
			r.Host = view(s.payload)
		case httpHeaders:
			r.Headers = append(r.Headers, s.header())
		case httpHeaderMap: // with encode_raw_headers
			for headers := s.enter(); headers.find(headerMapEntry); {
				r.Headers = append(r.Headers, headers.header())
			}
		}
	}
}

// header reads the current field as an entry of a map of strings or as a HeaderValue, which differ only in that the latter may be raw.
func (s *scanner) header() (header policy.Field) {
	// Most of a request is headers, and most of those are a short name and then a short value.
	if b := s.payload; len(b) >= 4 && len(b) < 0x80 && b[0] == entryKey<<3|byte(bytesType) {
		if v := 2 + int(b[1]); v+2 <= len(b) && int(b[v+1]) == len(b)-v-2 &&
			(b[v] == entryValue<<3|byte(bytesType) || b[v] == headerRawValue<<3|byte(bytesType)) {
			return policy.Field{Name: view(b[2:v]), Value: view(b[v+2:])}
		}
	}
	for entry := s.enter(); entry.next(); {
		switch entry.field() {
		case entryKey:
			header.Name = view(entry.payload)
		case entryValue, headerRawValue:
			header.Value = view(entry.payload)
		}
	}
	return header
}

// scanRoute reads what Envoy Gateway says of the object that a route came from.
func scanRoute(metadata scanner) (route policy.Target) {
	resources := metadata.lookUp(metadataFilters, "envoy-gateway").lookUp(structFields, "resources").inner(valueList)
	if !resources.find(listValues) {
		return route
	}
	for fields := resources.enter().inner(valueStruct); fields.find(structFields); {
		switch name, value := fields.entry(); name {
		case "kind":
			route.Kind = value.text(valueString)
		case "namespace":
			route.Namespace = value.text(valueString)
		case "name":
			route.Name = value.text(valueString)
		case "sectionName":
			route.Section = value.text(valueString)
		}
	}
	return route
}
