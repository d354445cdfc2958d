package decode

import "net/http"

// scanAudit fills a record as [parseJSON] would, from JSON that has no space between its tokens. It fails on
// anything unusual, valid or not, and the caller then uses parseJSON. FuzzScanAudit checks that the two agree.
//
// Each round of the loop tries the fields in the order in which the API server writes them, so a usual
// record takes one round. Any other order takes more rounds.
func (s *scanner) scanAudit(record *auditRecord) {
	s.expect('{')
	for !s.takeObjectEnd() {
		from := s.pos
		if s.takeLiteral(`"kind":"Event","apiVersion":"audit.k8s.io/v1"`) {
			record.Kind, record.APIVersion = "Event", "audit.k8s.io/v1"
			s.endField()
		}
		if s.takeLiteral(`"level":`) {
			record.Level = s.textField()
		}
		if s.takeLiteral(`"auditID":`) {
			record.AuditID = s.textField()
		}
		if s.takeLiteral(`"stage":`) {
			record.Stage = s.textField()
		}
		if s.takeLiteral(`"requestURI":`) {
			record.RequestURI = s.textField()
		}
		if s.takeLiteral(`"verb":`) {
			record.Verb = s.textField()
		}
		if s.takeLiteral(`"user":`) {
			s.readCachedUser(record)
			s.endField()
		}
		if s.takeLiteral(`"impersonatedUser":`) {
			s.readUser(&record.ImpersonatedUser.Username, nil)
			s.endField()
		}
		if s.takeLiteral(`"sourceIPs":`) {
			record.SourceIPs[0] = s.firstText()
			s.endField()
		}
		if s.takeLiteral(`"userAgent":`) {
			record.UserAgent = s.textField()
		}
		if s.takeLiteral(`"objectRef":`) {
			s.readObjectRef(&record.ObjectRef)
			s.endField()
		}
		if s.takeLiteral(`"responseStatus":`) {
			s.readStatus(&record.ResponseStatus)
			s.endField()
		}
		if s.takeLiteral(`"requestObject":`) {
			record.RequestObject = s.rawField()
		}
		if s.takeLiteral(`"responseObject":`) {
			record.ResponseObject = s.rawField()
		}
		if s.takeLiteral(`"requestReceivedTimestamp":`) {
			record.ReceivedAt = s.textField()
		}
		if s.takeLiteral(`"stageTimestamp":`) {
			record.StageAt = s.textField()
		}
		if s.takeLiteral(`"annotations":`) {
			s.readCachedAnnotations(record)
			s.endField()
		}
		if s.pos == from {
			s.readRareField(record)
		}
	}
	record.hasValidTexts = !s.needsValidation
}

// readRareField reads one field that scanAudit does not expect. It fails on a field of auditRecord
// that only parseJSON reads.
func (s *scanner) readRareField(record *auditRecord) {
	switch {
	case s.takeLiteral(`"kind":`):
		record.Kind = s.textField()
	case s.takeLiteral(`"apiVersion":`):
		record.APIVersion = s.textField()
	default:
		switch s.skipField() {
		case "timestamp", "k8s_audit_level", "openshift_audit_level", "openshift":
			s.fail()
		}
	}
}

// readUser reads a user's name and pod. It passes over the pod if pod is nil.
func (s *scanner) readUser(username, pod *string) {
	s.expect('{')
	for !s.takeObjectEnd() {
		switch {
		case s.takeLiteral(`"username":`):
			*username = s.textField()
		case pod != nil && s.takeLiteral(`"extra":`):
			s.readNestedText(`"authentication.kubernetes.io/pod-name":`, pod, (*scanner).firstText)
		default:
			s.skipField()
		}
	}
}

// readNestedText reads a field whose value is an object, and keeps only that object's value for key.
func (s *scanner) readNestedText(key string, into *string, read func(*scanner) string) {
	s.expect('{')
	for !s.takeObjectEnd() {
		if s.takeLiteral(key) {
			*into = read(s)
			s.endField()
		} else {
			s.skipField()
		}
	}
	s.endField()
}

func (s *scanner) readObjectRef(into *objectRef) {
	s.expect('{')
	for !s.takeObjectEnd() {
		from := s.pos
		if s.takeLiteral(`"resource":`) {
			into.Resource = s.textField()
		}
		if s.takeLiteral(`"namespace":`) {
			into.Namespace = s.textField()
		}
		if s.takeLiteral(`"name":`) {
			into.Name = s.textField()
		}
		if s.takeLiteral(`"uid":`) {
			s.rawField()
		}
		if s.takeLiteral(`"apiGroup":`) {
			into.APIGroup = s.textField()
		}
		if s.takeLiteral(`"apiVersion":`) {
			into.APIVersion = s.textField()
		}
		if s.takeLiteral(`"resourceVersion":`) {
			into.ResourceVersion = s.textField()
		}
		if s.takeLiteral(`"subresource":`) {
			into.Subresource = s.textField()
		}
		if s.pos == from {
			s.skipField()
		}
	}
}

func (s *scanner) readStatus(into *responseStatus) {
	if s.takeLiteral(`{"metadata":{},"code":200}`) {
		into.Code = http.StatusOK
		return
	}
	s.expect('{')
	for !s.takeObjectEnd() {
		switch {
		case s.takeLiteral(`"metadata":{}`):
			s.endField()
		case s.takeLiteral(`"code":`):
			into.Code = s.statusCode()
			s.endField()
		case s.takeLiteral(`"reason":`):
			into.Reason = s.textField()
		case s.takeLiteral(`"message":`):
			into.Message = s.textField()
		case s.takeLiteral(`"details":`):
			s.readNestedText(`"name":`, &into.Details.Name, (*scanner).text)
		default:
			s.skipField()
		}
	}
}
