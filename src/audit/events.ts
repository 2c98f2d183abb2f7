/** Every event that Cordon logs. A comment covers the names under it. */
export type EventName =
  /** A run began, with its permissions. */
  | "execution_started"
  /** A run ended, with its changes and denials. */
  | "execution_completed"
  /** Policy refused a run. */
  | "execution_refused"
  /** A run could not start or go on. */
  | "execution_failed"
  /** A run tried to reach one of your credentials. */
  | "credential_attempt"
  /** A run's connection, logged before anything is sent on it. */
  | "connection_allowed"
  | "connection_denied"
  | "connection_failed"
  /** A question about a new host. */
  | "host_answered"
  | "host_unanswered"
  /** A run's port was opened to this machine. */
  | "port_published"
  /** A run that stayed up ended. */
  | "background_ended"
  /** Someone stopped such a run. */
  | "run_stopped"
  /** A skill's MCP server. */
  | "server_started"
  | "server_stopped"
  /** A run's changes were applied, undone or redone. */
  | "changes_applied"
  | "changes_undone"
  | "changes_redone"
  /** A conflict prevented that. */
  | "apply_refused"
  | "undo_refused"
  | "redo_refused"
  /** Waiting changes were discarded. */
  | "changes_dropped"
  /** Changes that a crash interrupted were finished or taken back. */
  | "changes_recovered"
  /** Stored undo data, or a skill's home folder, was removed. */
  | "runs_cleaned"
  | "home_cleared"
  /** A request for approval, and its answer. */
  | "confirmation_requested"
  | "confirmation_response"
  /** `cordon allow` and `cordon revoke`. */
  | "permission_allowed"
  | "permission_withdrawn"
  /** A scan's finding was accepted. */
  | "finding_accepted"
  /** A flag or option that loosens the policy. */
  | "loosening_allowed"
  | "loosening_refused"
  /** A project's settings or rules file was trusted. */
  | "file_trusted"
  /** Trust in a source or signer changed. */
  | "source_trusted"
  | "source_distrusted"
  | "signer_trusted"
  | "signer_distrusted"
  /** A run was scanned under changed rules. */
  | "rules_changed"
  /** A stored secret changed. */
  | "secret_set"
  | "secret_removed"
  /** A secret was tied to the first skill or hosts that used it. */
  | "secret_given"
  /** An installed skill changed. */
  | "skill_added"
  | "skill_imported"
  | "skill_restored"
  | "skill_updated"
  | "skill_rolled_back"
  | "skill_removed"
  /** Policy refused an install. */
  | "install_refused"
  /** A skill was signed. */
  | "skill_signed"
  /** `cordon connect` changed an agent's settings. */
  | "host_configured"
  /** The console started. */
  | "console_started"
  /** A step in the life of an agent's proposal. */
  | "evolution"
  /** A model call, with its model, tokens and cost. No prompt or reply is logged. */
  | "model_call"
  /** A model call that an inner meter has already counted. */
  | "model_call_relayed"
  /** The meter refused a model call. */
  | "model_call_refused"
  /** A budget, cap or price was set. */
  | "budget_initialized"
  | "budget_set"
  | "price_set"
  /** A reservation expired unsettled. */
  | "reservation_lapsed"
  /** A task passed its budget and was stopped. */
  | "safety_shutdown"
  /** A handoff between agents. */
  | "handoff_allowed"
  | "handoff_blocked"
  /** An agent's result was checked. */
  | "result_validated"
  | "result_rejected"
  /** A task was finished. */
  | "task_completed"
  /** A change to the blackboard, with its key but not its value. */
  | "blackboard_write"
  | "blackboard_delete"
  | "blackboard_propose"
  | "blackboard_abort"
  /** Expired entries or grants were removed. */
  | "ttl_cleanup"
  /** The project context changed. */
  | "init"
  | "update_project"
  | "update_goals"
  | "update_stack"
  | "update_decisions"
  | "update_banned"
  | "milestone_add"
  | "milestone_complete"
  | "context_remove"
  /** `context inject` found a problem. */
  | "inject_refused"
  | "inject_forced"
  /** A step in the life of a grant. */
  | "permission_request"
  | "permission_granted"
  | "permission_denied"
  | "permission_revoked"
  | "grant_used"
  /** Coordination data was imported or exported. */
  | "data_imported"
  | "data_exported"
  /** An entry of an imported log. */
  | "imported_entry"
  /** A step in the life of a swarm's run. */
  | "swarm_started"
  | "swarm_resumed"
  | "swarm_interrupted"
  | "swarm_finished"
  /** A worker. */
  | "worker_started"
  | "worker_stopped"
  /** A silent worker's step went back to the queue. */
  | "step_requeued"
  /** Old entries were removed. `throughSeq` and `throughHash` name the last of them. */
  | "audit_pruned";
