"""Web Views: scopes, the robot that indexes one, and the broker that searches many. docs/views.md is the manual."""
