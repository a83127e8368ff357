package call

// ResumeTool is the broker's own tool: it joins an approval by id.
const ResumeTool = "approval_resume"

// StillPending is the answer to a call whose approval has not come.
func StillPending(tool, approval string) *Error {
	return Errorf(ApprovalPending, "%s has not run: it needs approval %s. Ask the user to run: agent-core approve %[2]s ; then repeat the same call, or call %s with {\"id\":%[2]q}",
		tool, approval, ResumeTool)
}
