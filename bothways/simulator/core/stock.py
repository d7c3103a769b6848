"""The models that every repository starts with, as compact tables.

Each entry begins with `type` or `aspect` and a name. The words that follow are:

    <parent           the class it extends            +aspect          a mandatory aspect
    @archive, @drop   whether a delete keeps it       name>class       a peer association (`>1` for one target)
    name/class        a child association             name:kind=value  a property, with an optional default

A property's kind may end in `*` (a list), `!` (mandatory and enforced), `?` (mandatory) or `#` (protected).
Names without a prefix take that of their model.
"""

import re
import shlex
from functools import cache

from .dictionary import Association, Class, Dictionary, Model, Property

_BASE = "http://www.alfresco.org/model/"

_SYSTEM = """
type base +referenceable +localized
type container <base children/base
type store_root <container
type deleted
aspect referenceable store-protocol:text# store-identifier:text# node-uuid:text# node-dbid:long#
aspect localized locale:locale
aspect cascadeUpdate cascadeCRC:long# cascadeTx:long#
aspect archived archivedBy:text archivedDate:datetime archivedOriginalParentAssoc:childassocref
    archivedOriginalOwner:text
aspect hidden
aspect temporary
aspect undeletable
aspect unmovable
"""

_CONTENT = """
type cmobject <sys:base +auditable name:text!
type folder <cmobject @archive contains/sys:base
type content <cmobject @archive content:content
type systemfolder <folder
type link <cmobject destination:noderef
type dictionaryModel <content modelName:qname# modelDescription:text# modelAuthor:text# modelVersion:text#
    modelPublishedDate:date# modelActive:boolean=false
type thumbnail <content @drop thumbnailName:text contentPropertyName:qname
type authority <sys:base
type person <authority userName:text? homeFolder:noderef? firstName:text? lastName:text? email:text
    organization:text jobtitle:text
type authorityContainer <authority authorityName:text authorityDisplayName:text
type category_root <cmobject categories/category
type category <cmobject subcategories/category
aspect auditable created:datetime# creator:text# modified:datetime# modifier:text# accessed:datetime#
aspect titled title:mltext description:mltext
aspect author author:text
aspect ownable owner:text
aspect dublincore <titled +author publisher:text contributor:text type:text identifier:text dcsource:text
    coverage:text rights:text subject:text
aspect summarizable summary:text
aspect effectivity from:datetime to:datetime
aspect geographic latitude:double longitude:double
aspect countable hits:int counter:int
aspect complianceable <auditable removeAfter:datetime
aspect templatable template:noderef
aspect emailed originator:text addressee:text addressees:text* subjectline:text sentdate:datetime
aspect syndication published:datetime updated:datetime
aspect indexControl isIndexed:boolean=true isContentIndexed:boolean=true
aspect versionable versionLabel:text# versionType:text# initialVersion:boolean=true autoVersion:boolean=true
    autoVersionOnUpdateProps:boolean=false
aspect lockable lockOwner:text# lockType:text# lockLifetime:text# expiryDate:date# lockIsDeep:boolean#
    lockAdditionalInfo:text#
aspect checkedOut workingcopylink>1sys:base
aspect workingcopy workingCopyOwner:text# workingCopyMode:text workingCopyLabel:text#
aspect copiedfrom original>1cmobject
aspect referencing references>content
aspect attachable attachments>cmobject
aspect replaceable replaces>content
aspect basable basis>content
aspect partable parts>content
aspect classifiable
aspect generalclassifiable <classifiable categories:category*
aspect taggable taggable:category*
aspect tagscope tagScopeCache:content# tagScopeSummary:text*#
aspect rateable
aspect likesRatingSchemeRollups likesRatingSchemeCount:int likesRatingSchemeTotal:float
aspect thumbnailModification lastThumbnailModification:text*
"""

_APPLICATION = """
type filelink <cm:link
type folderlink <cm:link
aspect uifacets <cm:titled icon:text
aspect inlineeditable editInline:boolean
aspect linked
"""

_FORUMS = """
type forums <cm:folder
type forum <cm:folder
type topic <cm:folder
type post <cm:content @drop
aspect discussable discussion/forum
aspect commentsRollup commentCount:int
"""

_SITES = """
type sites <cm:folder
type site <cm:folder +cm:titled +sys:undeletable +sys:unmovable sitePreset:text siteVisibility:text
aspect siteContainer componentId:text
"""

_DATA_LISTS = """
type dataList <cm:folder dataListItemType:text
type dataListItem <cm:content
type todoList <dataListItem todoTitle:text? todoDueDate:datetime todoPriority:int 'todoStatus:text=Not Started'
    todoNotes:text assignee>cm:person attachments>cm:cmobject
type task <dataListItem +gantt +cm:titled +cm:attachable taskPriority:text=Normal 'taskStatus:text=Not Started'
    taskComments:text taskAssignee>cm:person
type simpletask <dataListItem +cm:titled simpletaskDueDate:date simpletaskPriority:text=Normal
    'simpletaskStatus:text=Not Started' simpletaskComments:text
type issue <dataListItem +cm:titled +cm:attachable issueID:text 'issueStatus:text=Not Started'
    issuePriority:text=Normal issueDueDate:date issueComments:text issueAssignedTo>cm:person
type contact <dataListItem contactFirstName:text contactLastName:text contactEmail:text contactCompany:text
    contactJobTitle:text contactPhoneOffice:text contactPhoneMobile:text contactNotes:text
aspect gantt ganttStartDate:date ganttEndDate:date ganttPercentComplete:int=0
"""

_CALENDAR = """
type calendarEvent <cm:content whatEvent:text? fromDate:datetime? toDate:datetime? whereEvent:text
    descriptionEvent:text colorEvent:text isOutlook:boolean outlookUID:text recurrenceRule:text
    recurrenceLastMeeting:date
"""

_EXIF = """
aspect exif dateTimeOriginal:datetime pixelXDimension:int pixelYDimension:int exposureTime:double fNumber:double
    flash:boolean manufacturer:text model:text software:text orientation:int
"""

_TABLES = (
    ("d:dictionary", _BASE + "dictionary/1.0", ""),
    ("sys:systemmodel", _BASE + "system/1.0", _SYSTEM),
    ("cm:contentmodel", _BASE + "content/1.0", _CONTENT),
    ("app:applicationmodel", _BASE + "application/1.0", _APPLICATION),
    ("fm:forummodel", _BASE + "forum/1.0", _FORUMS),
    ("st:siteModel", _BASE + "site/1.0", _SITES),
    ("dl:datalistmodel", _BASE + "datalist/1.0", _DATA_LISTS),
    ("lnk:linksmodel", _BASE + "linksmodel/1.0", "type link <cm:content title:text description:text url:text"),
    ("ia:calendar", _BASE + "calendar", _CALENDAR),
    ("rn:renditionmodel", _BASE + "rendition/1.0", "aspect renditioned rendition/sys:base"),
    ("exif:exifmodel", _BASE + "exif/1.0", _EXIF),
    ("qshare:quicksharemodel", _BASE + "qshare/1.0", "aspect shared sharedId:text# sharedBy:text#"),
    (
        "rule:rulemodel",
        _BASE + "rule/1.0",
        "type rule <sys:base\naspect rules ruleFolder/cm:systemfolder\naspect ignoreInheritedRules",
    ),
)


def _read_class(model: str, entry: str) -> Class:
    def full(name: str) -> str:
        return name if ":" in name else f"{model.partition(':')[0]}:{name}"

    kind, name, *words = shlex.split(entry)
    cls = Class(full(name), model, is_aspect=kind == "aspect")
    for word in words:
        if word[0] == "<":
            cls.parent = full(word[1:])
        elif word[0] == "+":
            cls.mandatory_aspects.append(full(word[1:]))
        elif word[0] == "@":
            cls.archive = word == "@archive"
        elif link := re.fullmatch(r"(\w+)([>/])(1?)(.+)", word):
            cls.associations.append(Association(full(link[1]), cls.name, full(link[4]), link[2] == "/", not link[3]))
        else:
            prop = re.fullmatch(r"([\w-]+):(\w+)([*!?#]*)(?:=(.*))?", word)
            assert prop, word
            many, enforced, mandatory, protected = (mark in prop[3] for mark in "*!?#")
            flags = many, mandatory or enforced, enforced, protected
            cls.properties.append(Property(full(prop[1]), cls.name, prop[2], *flags, indexed=True, default=prop[4]))
    return cls


@cache
def stock_dictionary() -> Dictionary:
    """Built once, and shared by every simulator in the process."""
    return Dictionary(
        Model(
            name,
            {name.partition(":")[0]: uri},
            [_read_class(name, entry) for entry in re.split(r"\n(?=\S)", table.strip()) if entry],
        )
        for name, uri, table in _TABLES
    )
